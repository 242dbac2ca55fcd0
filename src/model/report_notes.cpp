#include "model/report_notes.h"

#include <algorithm>
#include <map>
#include <set>

#include "model/job.h"

namespace wattline {
namespace {

void add_shared_devices(const Summary& summary, std::vector<Note>& notes) {
  std::set<std::string_view> seen;
  std::set<std::string_view> shared;
  for (const DeviceSummary& device : summary.devices) {
    if (!device.uuid.empty() && !seen.insert(device.uuid).second) shared.insert(device.uuid);
  }
  if (shared.empty()) return;
  const std::string others =
      shared.size() == 1 ? "" : " (like " + std::to_string(shared.size() - 1) + " more)";
  notes.push_back({"device_in_several_sources",
                   "The device " + std::string(*shared.begin()) + others +
                       " is in several traces, and is listed once for each. Its idle time and peak "
                       "memory in one take no account of the others."});
}

// A run's recording and that of a Recorder in it both have a request, as do two that it outlasts.
void add_shared_requests(const Summary& summary, std::vector<Note>& notes) {
  std::map<std::pair<Nanos, std::string_view>, std::size_t> sources;
  for (const RequestSummary& request : summary.requests) {
    const auto first = sources.try_emplace({request.arrival, request.id}, request.source).first;
    if (first->second == request.source) continue;
    notes.push_back({"request_in_several_sources",
                     "Some requests are in both " + summary.sources[first->second].path + " and " +
                         summary.sources[request.source].path + ", and count once for each."});
    return;
  }
}

void add_missed_sources(const Summary& summary, std::vector<Note>& notes) {
  const auto is_missed = [](const SourceSummary& source) { return source.is_outside_window(); };
  const auto missed = std::ranges::count_if(summary.sources, is_missed);
  if (missed == 0) return;
  const std::string& path = std::ranges::find_if(summary.sources, is_missed)->path;
  notes.push_back({"window_outside_source",
                   "The window lies outside " +
                       (missed == 1 ? "a trace, in " : std::to_string(missed) + " traces, as in ") +
                       path + ", so nothing is known of its devices then."});
}

template <typename... Totals>
bool any_row_has(std::size_t at, const Table<Totals>&... tables) {
  const auto has_it = [&](const auto& row) { return row.first.group[at].has_value(); };
  return (std::ranges::any_of(tables, has_it) || ...);
}

}  // namespace

bool is_only_of_requests(const Summary& summary, std::size_t at) {
  return any_row_has(at, summary.bill) &&
         !any_row_has(at, summary.kernels, summary.recorded_kernels, summary.spans);
}

std::vector<Note> dimension_notes(const Summary& summary, std::string_view table) {
  std::vector<Note> notes;
  const auto check = [&](const std::string& name, const auto&... parts) {
    if ((!table.empty() && table != name) || (parts.empty() && ...)) return;
    for (std::size_t at = 0; at < summary.grouped_by.size(); ++at) {
      if (any_row_has(at, parts...) || (table.empty() && is_only_of_requests(summary, at)))
        continue;
      notes.push_back({"dimension_missing", "No row of " + name + " has the dimension '" +
                                                summary.grouped_by[at] + "'."});
    }
  };
  check("kernels", summary.kernels, summary.recorded_kernels);
  check("spans", summary.spans);
  check("copies", summary.transfers);
  check("calls", summary.calls);
  check("failures", summary.failures);
  check("marks", summary.marks);
  check("metrics", summary.metrics);
  check("bill", summary.bill);
  return notes;
}

const Note* note_of_shared_meter(const Summary& summary) {
  if (!summary.serving_energy) return nullptr;
  for (const EngineSummary& engine : summary.engines) {
    for (const Note& note : summary.sources[engine.source].status.notes) {
      if (note.code == "meter_in_several_sources" || note.code == "gpu_shared" ||
          note.code == "energy_of_all_gpus" || note.code == "energy_of_processors") {
        return &note;
      }
    }
  }
  return nullptr;
}

std::vector<Note> input_notes(const Summary& summary) {
  std::vector<Note> notes = summary.notes;
  if (summary.job) std::ranges::copy(summary.job->notes, std::back_inserter(notes));
  add_shared_devices(summary, notes);
  add_shared_requests(summary, notes);
  add_missed_sources(summary, notes);
  return notes;
}

}  // namespace wattline
