#pragma once

#include "analysis/editing/edit.h"

namespace wattline::editing {

// Passes records on with their times on the aligned clock. Work and calls keep their durations, so
// that their totals stay exact. Spans must still nest, so theirs follow the drift.
class Retiming final : public RecordSink {
 public:
  Retiming(const Edits& edits, RecordSink& next) : edits_(edits), next_(next) {}

  void begin_source(const Source& source, const Catalog& catalog) override;
  void add(const SpanBegin& record) override { pass_at_its_time(record); }
  void add(const SpanEnd& record) override { pass_at_its_time(record); }
  void add(const Mark& record) override { pass_at_its_time(record); }
  void add(const SpanTotal& record) override { next_.add(record); }
  void add(const Measure& record) override { pass_at_its_time(record); }
  void add(const Call& record) override;
  void add(const Work& record) override;
  void add(const MemoryChange& record) override { pass_at_its_time(record); }
  void add(const Sample& record) override { pass_at_its_time(record); }
  void add(const HealthChange& record) override { pass_at_its_time(record); }
  void add(const ServingRecord& record) override;
  void add(const Coverage& record) override { pass_at_its_time(record); }
  void add(const CollectiveRecord& record) override;
  void add(const CarriedTotals& record) override;
  void end_source(const SourceStatus& status) override;

 private:
  void align(Nanos& time) const;
  void align_moments(Summary& totals) const;
  void pass_at_its_time(auto record) {
    align(record.time);
    next_.add(record);
  }

  const Edits& edits_;
  RecordSink& next_;
  ClockFit clock_;
};

}  // namespace wattline::editing
