#pragma once

#include <map>
#include <tuple>

#include "analysis/launch_labels.h"
#include "model/rank_log.h"

namespace wattline::analysis {

// Totals by name, of a bounded number of names.
class NamedTotals {
 public:
  void add(NameId name, Nanos duration, double blocks = 0);
  [[nodiscard]] std::vector<NamedTotal> largest(const Names& names) const;

 private:
  FlatMap<NamedTotal> totals_;
};

// Puts one process's kernels and collectives in time order, and keeps of the kernels only how they
// lie between and beside the collectives.
class ArrivalLog {
 public:
  enum class Type : std::uint8_t { traced, untraced, kernel, device_collective, host_collective };
  struct Item {
    Nanos start;
    Nanos duration_ns;
    Type type;
    NameId name = no_name;
    float blocks = 0;
    Correlation correlation = 0;
    NameId group = no_name;
    std::uint32_t sequence = 0;
    std::int32_t stream = 0;
  };

  ArrivalLog(TrackId process, const Names& names, LaunchLabels& labels)
      : process_(process), names_(names), labels_(labels) {}

  void add(const Item& item) { waiting_.push_back(item); }
  [[nodiscard]] std::size_t waiting() const { return waiting_.size(); }
  // Takes the older half of what waits as final.
  void settle_half() { settle(waiting_.size() / 2 + waiting_.size() % 2, end_of_time); }
  RankLog& log() { return log_; }
  // Takes all of it as final.
  void finish();

 private:
  void settle(std::size_t count, Nanos last_arrival);
  void add_kernel(const Item& kernel, bool counts);
  void add_arrival(Item collective);
  void follow_coverage(Nanos time);

  TrackId process_;
  const Names& names_;
  LaunchLabels& labels_;
  std::vector<Item> waiting_;
  RankLog log_;
  std::map<std::tuple<NameId, NameId, std::int32_t, Type>, std::uint16_t> kinds_;
  NamedTotals kernels_;
  // Since the last arrival.
  Nanos kernel_ns_ = 0;
  Nanos untraced_ns_ = 0;
  std::optional<Nanos> untraced_since_;
  Nanos computes_until_ = 0;
};

}  // namespace wattline::analysis
