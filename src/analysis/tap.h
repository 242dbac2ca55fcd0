#pragma once

#include "model/summary.h"

namespace wattline::analysis {

// Sees the records of one source, in the window or not, and keeps a detail of them that only a
// final summary has.
class Tap {
 public:
  virtual ~Tap() = default;

  virtual void add(const SpanBegin& /*record*/) {}
  virtual void add(const SpanEnd& /*record*/) {}
  virtual void add(const Mark& /*record*/) {}
  virtual void add(const Call& /*record*/) {}
  virtual void add(const Work& /*record*/) {}
  virtual void add(const MemoryChange& /*record*/) {}
  virtual void add(const Sample& /*record*/) {}
  virtual void add(const ServingRecord& /*record*/) {}
  virtual void add(const Coverage& /*record*/) {}
  virtual void add(const CarriedTotals& /*record*/) {}
  virtual void add(const CollectiveRecord& /*record*/) {}

  // `part` is the summary of that source alone, whole but for what taps add.
  virtual void finish(Summary& part) = 0;
};

}  // namespace wattline::analysis
