#pragma once

#include "analysis/analysis.h"
#include "analysis/coverage_log.h"
#include "analysis/tap.h"
#include "analysis/trends/keeper.h"

namespace wattline::analysis {

class TrendTap final : public Tap {
 public:
  TrendTap(const Options& options, const Source& source, const Tracks& tracks, Window window)
      : keeper_(tracks, window, options.meter, options.meter_gpus) {
    keeper_.start_no_earlier_than(source.start);
  }

  using Tap::add;
  void add(const Work& record) override { keeper_.add(record, can_be_sampled(record)); }
  void add(const MemoryChange& record) override { keeper_.add(record); }
  void add(const Sample& record) override { keeper_.add(record); }
  void add(const Coverage& record) override { keeper_.add(record); }
  void add(const CarriedTotals& record) override {
    keeper_.start_no_earlier_than(record.timeline_start);
  }
  void finish(Summary& part) override { part.sources.front().trends = keeper_.finish(part); }

 private:
  trends::Keeper keeper_;
};

}  // namespace wattline::analysis
