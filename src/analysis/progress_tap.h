#pragma once

#include "analysis/hangs/progress_log.h"
#include "analysis/tap.h"

namespace wattline::analysis {

class ProgressTap final : public Tap {
 public:
  explicit ProgressTap(const Catalog& catalog) : log_(catalog) {}

  using Tap::add;
  void add(const SpanBegin& record) override { log_.add(record); }
  void add(const SpanEnd& record) override { log_.add(record); }
  void add(const Mark& record) override { log_.add(record); }
  void add(const Call& record) override { log_.add(record); }
  void add(const Work& record) override { log_.add(record); }
  void add(const CollectiveRecord& record) override { log_.add(record); }
  void finish(Summary& part) override {
    SourceSummary& source = part.sources.front();
    source.rank_progress = log_.finish(source);
  }

 private:
  hangs::ProgressLog log_;
};

}  // namespace wattline::analysis
