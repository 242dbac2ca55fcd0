// One engine's instruments in one process. The caller serialises all calls. At level off nothing is
// measured. A series is made at its first use, which takes the set-up lock.
#pragma once

#include <map>
#include <memory>

#include "api/serving/identity.h"
#include "api/serving/speculation.h"
#include "channel/cells.h"

namespace wattline {
enum class ServingMetric : std::uint8_t;
}

namespace wattline::api::serving {

// Those of all its series: its own, `model`, and `devices` if it names any.
Dimensions series_dimensions(const EngineIdentity& engine);

class EngineInstruments {
 public:
  static constexpr std::size_t most_names =
      64;  // Of phases, and of lanes. Later ones are "(other)".

  explicit EngineInstruments(const EngineIdentity& identity) : identity_(identity) {}

  // So many equal values, which are not negative, at the cost of one.
  void record(wattline_engine_distribution which, std::int64_t value,
              std::uint64_t times = 1) noexcept;
  void verify(std::uint32_t drafts, std::uint32_t accepted, std::uint64_t times = 1) noexcept;
  void count_preemption() noexcept;
  // Ignored once a tick has given the states.
  void follow(const RequestStates& states) noexcept;

  void tick(const RequestStates* states);
  void record_phase(std::string_view phase, Nanos duration);
  void count(wattline_scheduler_event event, std::uint32_t times);
  void set_kv_blocks(std::uint64_t free_blocks, std::uint64_t total);
  void set_state_slots(std::uint64_t used, std::uint64_t total);
  void prefix_lookup(std::uint32_t hit_tokens);
  void draft(double confidence, bool accepted);
  // The histogram of a lane's times; 0, and counted, if there is no room.
  std::uint32_t lane(std::string_view name);

  // Fills the requests' states, and all from `ticks` on but `preemptions`.
  void read(wattline_engine_metrics& metrics) const;
  [[nodiscard]] wattline_speculation_metrics read_speculation() const;
  // Empty if it has no value yet.
  [[nodiscard]] Measurement read_distribution(wattline_engine_distribution which) const;
  [[nodiscard]] Measurement read_phase(std::string_view phase) const;
  [[nodiscard]] Measurement read_lane(std::string_view name) const;

 private:
  struct Single {
    SeriesSlot series;
    channel::Root* gauge = nullptr;
    std::optional<std::uint64_t> value;  // A counter's or a gauge's, exactly.
  };
  using Named = std::map<std::string, std::uint32_t, std::less<>>;

  Single& single(ServingMetric metric) { return singles_[static_cast<std::size_t>(metric)]; }
  [[nodiscard]] std::optional<std::uint64_t> value_of(ServingMetric metric) const {
    return singles_[static_cast<std::size_t>(metric)].value;
  }
  std::uint32_t make(ServingMetric metric, const std::vector<DimensionValue>& extras,
                     bool is_one_of_many) const;
  template <typename... Extras>
  std::uint32_t series(SeriesSlot& slot, ServingMetric metric, Extras... extras) noexcept;
  std::uint32_t named(Named& known, ServingMetric metric, std::string_view name);
  void add(ServingMetric metric, std::uint64_t amount) noexcept;
  void set(ServingMetric metric, std::uint64_t value) noexcept;
  void set_states(const RequestStates& states) noexcept;
  Speculation& speculation();

  const EngineIdentity& identity_;
  std::array<Single, 28> singles_{};  // By `ServingMetric`.
  Named phases_;
  Named lanes_;
  std::unique_ptr<Speculation> speculation_;
  bool is_told_states_ = false;
};

}  // namespace wattline::api::serving
