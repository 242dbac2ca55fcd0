#include "formats/state/state.h"

#include "formats/state/decoder.h"
#include "formats/state/encoder.h"
#include "model/bounds.h"
#include "model/summary_tables.h"

namespace wattline::state {
namespace {

// The outputs take one moment from another, and divide by durations.
template <typename... Times>
void check_times(Times... times) {
  require(((times >= 0) && ...));
}

void check(const SourceSummary& each) {
  check_times(each.source.start, each.status.end, each.window.from, each.window.to,
              each.timeline_start.value_or(0));
  for (const LastMoments& last : each.last_moments) {
    check_times(last.time, last.failure ? last.failure->time : 0);
    for (const OpenSpan& span : last.open_spans) check_times(span.start);
    for (const LastKernel& kernel : last.kernels) {
      require(kernel.start < end_of_time && kernel.duration_ns < end_of_time);
      check_times(kernel.start, kernel.duration_ns);
    }
  }
}

void check(const DeviceSummary& each) {
  require(each.first_work <= each.last_work);
  check_times(each.first_work, each.busy_ns);
  for (const IdleGap& gap : each.longest_gaps) check_times(gap.start, gap.duration_ns);
}

void check(const SensedDevice& each) {
  check_times(each.worst_health_since);
  if (!each.throttling) return;
  for (const ThrottleEpisode& episode : each.throttling->longest) {
    check_times(episode.start, episode.duration_ns);
  }
}

// What the outputs rely on, as the analysis never gives anything else.
void check(const Summary& summary) {
  for_each_table([&](auto table) {
    for (const auto& row : summary.*table) {
      require(row.first.group.size() == summary.grouped_by.size());
    }
  });
  const auto check_sources = [&](const auto&... lists) {
    const auto has_one = [&](const auto& each) { return each.source < summary.sources.size(); };
    require((std::ranges::all_of(lists, has_one) && ...));
  };
  check_sources(summary.devices, summary.sensed, summary.engines, summary.requests);
  for (const SourceSummary& each : summary.sources) check(each);
  for (const DeviceSummary& each : summary.devices) check(each);
  for (const SensedDevice& each : summary.sensed) check(each);
  for (const RequestSummary& each : summary.requests) {
    require(each.arrival >= 0 && each.e2e_ns >= 0 && each.e2e_ns <= end_of_time - each.arrival);
  }
  for (const auto& [key, each] : summary.metrics) {
    require(each.measured.min <= each.measured.max && each.measured.sum.whole >= 0);
  }
}

// A watcher copies and hashes what follows each second, and it may be another user's.
constexpr std::size_t most_dimensions = 4 * limits::dimensions_per_track;
constexpr std::size_t most_dimension_bytes = 16 << 10;  // An engine's list of devices is one.
constexpr std::size_t most_event_bytes = 32 << 10;

template <typename Named>
std::size_t bytes_of(const Named& each) {
  const auto* text = std::get_if<std::string>(&each.value);
  return sizeof each + each.name.size() + (text ? text->size() : 0);
}

std::size_t bytes_of(const LiveEvent& event) {
  std::size_t bytes = event.name.size() + event.detail.size() + event.job_id.size();
  for (const Dimension& each : event.dimensions) bytes += bytes_of(each) + each.label.size();
  for (const Property& each : event.properties) bytes += bytes_of(each);
  return bytes;
}

void check_size(const Dimensions& dimensions) {
  require(dimensions.size() <= most_dimensions);
  for (const Dimension& each : dimensions) require(bytes_of(each) <= most_dimension_bytes);
}

void check_size(const RowKey& key) {
  require(std::max(key.name.str().size(), key.detail.str().size()) <= limits::name_bytes);
  check_size(key.own);
  for (const auto& each : key.group) require(!each || bytes_of(*each) <= most_dimension_bytes);
}

void check_size(const JobState& job) {
  const Summary& all = job.summary;
  require(all.grouped_by.size() <= most_dimensions && job.events.kept.size() <= RecentEvents::most);
  check_size(job.dimensions);
  for_each_table([&](auto table) {
    for (const auto& [key, totals] : all.*table) check_size(key);
  });
}

}  // namespace

std::string encode(const Summary& summary) { return Encoder().encode(summary); }

std::string encode(const JobState& job) { return Encoder().encode(job); }

Summary decode_summary(std::string_view bytes) {
  std::size_t allowance = std::size_t{512} << 20;
  auto summary = Decoder(allowance).decode<Summary>(bytes);
  check(summary);
  return summary;
}

JobState decode_job(std::string_view bytes) {
  std::size_t allowance = most_job_bytes;
  return decode_job(bytes, allowance);
}

JobState decode_job(std::string_view bytes, std::size_t& allowance) {
  auto job = Decoder(allowance).decode<JobState>(bytes);
  check_size(job);
  std::erase_if(job.events.kept,
                [](const LiveEvent& it) { return bytes_of(it) > most_event_bytes; });
  check(job.summary);
  require(job.summary.sources.size() == 1);
  return job;
}

}  // namespace wattline::state
