#pragma once

#include "model/records.h"

namespace wattline {

// Passes each record to the `take` of `Self`, which may be a template.
template <typename Self>
class AnySink : public RecordSink {
 public:
  void add(const SpanBegin& record) override { pass(record); }
  void add(const SpanEnd& record) override { pass(record); }
  void add(const Mark& record) override { pass(record); }
  void add(const SpanTotal& record) override { pass(record); }
  void add(const Measure& record) override { pass(record); }
  void add(const Call& record) override { pass(record); }
  void add(const Work& record) override { pass(record); }
  void add(const MemoryChange& record) override { pass(record); }
  void add(const Sample& record) override { pass(record); }
  void add(const HealthChange& record) override { pass(record); }
  void add(const ServingRecord& record) override { pass(record); }
  void add(const Coverage& record) override { pass(record); }
  void add(const CollectiveRecord& record) override { pass(record); }
  void add(const CarriedTotals& record) override { pass(record); }

 private:
  AnySink() = default;
  friend Self;

  void pass(const auto& record) { static_cast<Self*>(this)->take(record); }
};

}  // namespace wattline
