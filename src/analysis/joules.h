#pragma once

#include <deque>

#include "analysis/counted_meters.h"
#include "analysis/energy/sensing.h"
#include "analysis/launch_links.h"

namespace wattline::analysis {

// Gives a source's kernels and ranges their joules, and their time under throttling.
class Joules {
 public:
  // A meter that `earlier` has counted for some time is not counted for it again.
  Joules(const Tracks& tracks, const RangeTree& tree, LaunchLinks& links, CoverageLog& coverage,
         energy::LogOptions log, const Source& source, Window window, const CountedMeters& earlier);

  // `launch` is the result of `LaunchLinks::find`. Without one, the kernel waits for it.
  void add_kernel(const Work& work, TrackId process, SeriesId kernel, const Launch* launch,
                  std::uint32_t every);
  // A copy, or work that the report leaves out: it draws power, but has no row to be charged.
  void add_other(const Work& work, std::uint32_t every);
  void open_range(const SpanBegin& span, energy::RangeRows rows, Nanos first_start) {
    sensing_.open_range(span, rows, first_start);
  }
  void close_range(const SpanEnd& span) { sensing_.close_range(span); }
  void add(const Sample& sample);
  void add(const HealthChange& change) { sensing_.add(change); }
  // Takes every step, whatever the window. Its requests are charged minutes later, or by `finish`.
  void add(const EngineStep& step) { sensing_.add(step); }
  void charge_requests_through(energy::FindCharge find) {
    sensing_.charge_requests_through(std::move(find));
  }

  // Adds to `part`, which holds this source alone. Until that has ended, it changes no later
  // result. What it returns holds until the next record, and is null if there are no figures.
  const energy::Billing* add_to(SeriesTable<KernelTotals>& kernels, SeriesTable<SpanTotals>& spans,
                                Summary& part, bool has_ended);

 private:
  struct Waiting {
    TrackId track;
    TrackId process;
    Correlation correlation;
    NameId name;
    SeriesId kernel;
    std::uint32_t every;
    energy::Period run;
    std::uint64_t ordinal;
  };

  void pass_on(const Waiting& kernel, const Launch* launch);
  void pass_on_oldest();
  [[nodiscard]] std::vector<energy::AwaitedWork> awaited();

  LaunchLinks& links_;
  bool is_from_log_;
  energy::Sensing sensing_;
  std::deque<Waiting> waiting_;
  std::uint64_t kernels_ = 0;
  std::unique_ptr<energy::Sensing::Preview> preview_;
};

}  // namespace wattline::analysis
