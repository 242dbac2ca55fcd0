#include "analysis/editing/retiming.h"

#include <algorithm>

namespace wattline::editing {
namespace {

std::vector<Nanos*> moments_in(RequestBegin& it) { return {&it.arrival}; }
std::vector<Nanos*> moments_in(Preemption& it) { return {&it.time}; }
std::vector<Nanos*> moments_in(EngineStep& it) { return {&it.start, &it.end}; }
std::vector<Nanos*> moments_in(AccountTotal& /*it*/) { return {}; }
std::vector<Nanos*> moments_in(RequestEnd& it) {
  return {&it.arrival, &it.first_step, &it.first_token, &it.last_token, &it.time};
}

}  // namespace

// Zero stands for no time, and a valid one stays valid.
void Retiming::align(Nanos& time) const {
  if (time != 0) time = std::clamp<Nanos>(clock_.aligned(time), 1, end_of_time - 1);
}

void Retiming::begin_source(const Source& source, const Catalog& catalog) {
  clock_ = edit_of(edits_, source).clock;
  Source aligned = source;
  align(aligned.start);
  next_.begin_source(aligned, catalog);
}

// Its start is what places it in a range.
void Retiming::add(const Call& record) {
  Call call = record;
  align(call.start);
  call.end = std::min(call.start + (record.end - record.start), end_of_time - 1);
  next_.add(call);
}

// Its end is what the ranks of a collective have in common.
void Retiming::add(const Work& record) {
  Work work = record;
  align(work.end);
  work.start = std::max<Nanos>(work.end - (record.end - record.start), 1);
  next_.add(work);
}

void Retiming::add(const ServingRecord& record) {
  ServingRecord aligned = record;
  for (Nanos* time : std::visit([](auto& it) { return moments_in(it); }, aligned)) align(*time);
  next_.add(aligned);
}

void Retiming::add(const CollectiveRecord& record) {
  if (const auto* event = std::get_if<CollectiveEvent>(&record)) return pass_at_its_time(*event);
  next_.add(record);
}

void Retiming::align_moments(Summary& totals) const {
  for (SourceSummary& each : totals.sources) {
    align(each.source.start);
    align(each.status.end);
    for (LastMoments& last : each.last_moments) {
      align(last.time);
      for (OpenSpan& span : last.open_spans) align(span.start);
      for (LastKernel& kernel : last.kernels) align(kernel.start);
      if (last.failure) align(last.failure->time);
    }
  }
  for (DeviceSummary& device : totals.devices) {
    align(device.first_work);
    align(device.last_work);
    device.busy_ns = std::min(device.busy_ns, device.active_ns());
    for (IdleGap& gap : device.longest_gaps) align(gap.start);
  }
  for (SensedDevice& device : totals.sensed) {
    align(device.worst_health_since);
    if (!device.throttling) continue;
    for (ThrottleEpisode& episode : device.throttling->longest) align(episode.start);
  }
  for (RequestSummary& request : totals.requests) align(request.arrival);
}

void Retiming::add(const CarriedTotals& record) {
  Summary totals = record.summary;
  CarriedTotals aligned{totals, record.timeline_start};
  align_moments(totals);
  align(aligned.timeline_start);
  next_.add(aligned);
}

void Retiming::end_source(const SourceStatus& status) {
  SourceStatus aligned = status;
  align(aligned.end);
  next_.end_source(aligned);
}

}  // namespace wattline::editing
