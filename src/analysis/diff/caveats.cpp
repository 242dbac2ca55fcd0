#include "analysis/diff/caveats.h"

#include <functional>

#include "model/estimates.h"
#include "model/report_notes.h"

namespace wattline::diff {
namespace {

std::string gpu_models(const Summary& summary) {
  std::set<std::string> names;
  for (const DeviceSummary& device : summary.devices) {
    if (device.has_work() && !device.name.empty()) names.insert(device.name);
  }
  std::string all;
  for (const std::string& name : names) all += (all.empty() ? "" : " and ") + name;
  return all;
}

bool was_throttled(const Summary& summary) {
  return std::ranges::any_of(summary.sensed, [&](const SensedDevice& device) {
    const SourceSummary& source = summary.sources[device.source];
    return device.is_used && device.throttling &&
           device.throttling->throttled_ns > (source.status.end - source.source.start) / 100;
  });
}

std::uint64_t failed_launches(const Summary& summary) {
  std::uint64_t failed = 0;
  for (const auto& [key, kernel] : summary.kernels) accumulate(failed, kernel.failed);
  for (const auto& [key, kernel] : summary.recorded_kernels) accumulate(failed, kernel.use.failed);
  return failed;
}

// "a, b, c and 2 more".
std::string some_of(const std::vector<std::string>& names) {
  constexpr std::size_t most = 3;
  std::string all;
  for (std::size_t at = 0; at < std::min(names.size(), most); ++at) {
    all += (at == 0 ? "" : ", ") + names[at];
  }
  return names.size() > most ? all + " and " + std::to_string(names.size() - most) + " more" : all;
}

void add_caveats_of(const std::string& side, const Runs& runs, const Runs& other,
                    std::vector<Note>& notes) {
  const Summary& summary = runs.summary;
  const auto add_if = [&](bool holds, const char* code, const std::string& text) {
    if (holds) notes.push_back({code, side + " " + text});
  };
  const auto any_source = [&](auto test) { return std::ranges::any_of(summary.sources, test); };
  const std::string by_length =
      ", so traced kernels and copies are compared by the length of a launch, not by their number.";
  std::vector<std::string> cut;
  std::vector<std::string> unread;
  for (const SourceSummary& source : summary.sources) {
    if (source.status.truncated) cut.push_back(source.path);
    if (!source.was_read()) unread.push_back(source.path);
  }
  add_if(!cut.empty(), "truncated", "is truncated in " + some_of(cut) + by_length);
  add_if(!unread.empty(), "unreadable_files",
         "is without " + some_of(unread) + ", which could not be read.");
  std::vector<std::string> lacking;
  for (const DimensionValue& rank : other.all_ranks) {
    if (!runs.all_ranks.contains(rank)) lacking.push_back(to_string(rank));
  }
  add_if(!lacking.empty() && !runs.all_ranks.empty(), "other_ranks",
         "lacks rank " + some_of(lacking) + " of the other side.");
  add_if(runs.has_lost_launches && !summary.truncated(), "lost_records",
         "has lost records" + by_length);
  add_if(sampled_share(summary).has_value(), "sampled",
         "was sampled. Its kernels' totals are estimates, whose error is a part of the noise, and "
         "a rare kernel may only seem new or vanished.");
  add_if(any_source([](const SourceSummary& it) { return it.timeline_start.has_value(); }),
         "capped", "reached its size cap, so its noise is judged from the timeline that it kept.");
  add_if(any_source([](const SourceSummary& it) { return it.status.exit_status.value_or(0) != 0; }),
         "program_failed", "is of a program that failed.");
  add_if(any_source(std::mem_fn(&SourceSummary::is_outside_window)), "outside_window",
         "has a trace that lies outside --from and --to.");
  add_if(runs.rank_runs < static_cast<double>(runs.ranks * runs.count), "uneven_runs",
         "holds runs with different numbers of ranks.");
  add_if(
      was_throttled(summary), "throttled",
      "was throttled, which slows kernels whatever the program does. `wattline report` says why.");
  add_if(failed_launches(summary) > failed_launches(other.summary), "failed_launches",
         "has " + std::to_string(failed_launches(summary)) +
             " failed launches, and the other side " +
             std::to_string(failed_launches(other.summary)) + ".");
  add_if(runs.steps().count() == 0 && other.steps().count() > 0, "no_steps",
         "has no steps, so those of the other side are not used.");
  add_if(!total_energy(summary.sensed) && total_energy(other.summary.sensed), "no_meter",
         "has no meter, so joules are not compared.");
  for (const std::vector<Note>& more : {summary.notes, dimension_notes(summary, "kernels")}) {
    for (const Note& note : more) notes.emplace_back(note).text.insert(0, side + ": ");
  }
}

}  // namespace

std::vector<Note> caveats(const Runs& before, const Runs& after) {
  std::vector<Note> notes;
  const std::string first = gpu_models(before.summary);
  const std::string last = gpu_models(after.summary);
  if (first != last && !first.empty() && !last.empty()) {
    notes.push_back({"different_gpus", "BEFORE ran on " + first + ", and AFTER on " + last + "."});
  }
  add_caveats_of("BEFORE", before, after, notes);
  add_caveats_of("AFTER", after, before, notes);
  return notes;
}

std::string why_incomplete(const Runs& before, const Runs& after) {
  for (const Runs* runs : {&after, &before}) {
    const std::string side = runs == &before ? "BEFORE" : "AFTER";
    if (runs->summary.truncated()) return side + " is truncated";
    if (runs->summary.losses[Loss::unreadable_files] > 0) {
      return "a file of " + side + " could not be read";
    }
  }
  return "";
}

std::string why_incomparable(const std::vector<ComparedRow>& rows) {
  bool before_has_kernels = false;
  bool after_has_kernels = false;
  bool compares_times = false;
  for (const ComparedRow& row : rows) {
    if (row.subject == Subject::kernel) {
      before_has_kernels = before_has_kernels || row.figure.before > 0;
      after_has_kernels = after_has_kernels || row.figure.after > 0;
    }
    const bool is_time = row.subject != Subject::energy && row.subject != Subject::memory;
    compares_times = compares_times || (is_time && row.figure.gate != Gate::ungated);
  }
  if (before_has_kernels != after_has_kernels) {
    return std::string("only ") + (before_has_kernels ? "BEFORE" : "AFTER") + " has traced kernels";
  }
  return compares_times ? "" : "the runs have no step, and no main kernel or span, in common";
}

}  // namespace wattline::diff
