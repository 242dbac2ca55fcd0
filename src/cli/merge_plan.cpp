#include "cli/merge_plan.h"

#include <algorithm>

#include "formats/text/job.h"
#include "formats/text/units.h"
#include "model/error.h"
#include "model/rank_log.h"

namespace wattline::cli {
namespace {

constexpr const char* aligned_code = "clocks_aligned";

std::string in_words(const RankRange& range) {
  const std::string first = std::to_string(range.first);
  return range.first == range.last ? "rank " + first
                                   : "ranks " + first + "-" + std::to_string(range.last);
}

class MergePlanner {
 public:
  MergePlanner(const Summary& survey, const MergeOptions& options)
      : survey_(survey), options_(options), edits_(survey.sources.size()) {}

  MergePlan make() && {
    if (survey_.job) {
      for (const Note& note : survey_.job->notes) plan_.messages.push_back(note.text);
      if (!options_.keeps_clocks) align_clocks();
    }
    if (!options_.ranks.empty()) choose_ranks();
    if (options_.from || options_.to) choose_time();

    std::set<std::string> machines;
    std::set<std::string> needed_files;
    for (std::size_t at = 0; at < edits_.size(); ++at) {
      const SourceSummary& source = survey_.sources[at];
      if (!source.was_read()) continue;
      if (!edits_[at].keeps_all()) mark_as_excerpt(at);
      (edits_[at].is_left_out ? plan_.needless_files : needed_files).insert(source.path);
      if (!source.source.machine.empty()) machines.insert(source.source.machine);
      plan_.edits.emplace(source.source.fingerprint, std::move(edits_[at]));
    }
    for (const std::string& path : needed_files) plan_.needless_files.erase(path);
    plan_.has_several_machines = machines.size() > 1;
    return std::move(plan_);
  }

 private:
  // On the aligned clock.
  [[nodiscard]] Window time_of(std::size_t source) const {
    const ClockFit& clock = edits_[source].clock;
    const SourceSummary& its = survey_.sources[source];
    return {clock.aligned(its.source.start), clock.aligned(its.status.end)};
  }

  // What a second fit finds of a clock that was aligned is only noise.
  [[nodiscard]] bool is_aligned_already(const ClockFit& fit) const {
    const SourceSummary& its = survey_.sources[fit.source];
    const auto stays = [&](Nanos time) {
      return std::abs(fit.aligned(time) - time) <= fit.error_ns + microsecond;
    };
    return std::ranges::count(its.status.notes, aligned_code, &Note::code) > 0 &&
           stays(its.source.start) && stays(its.status.end);
  }

  void align_clocks() {
    const std::vector<ClockFit>& fits = survey_.job->clocks;
    const std::string outcome = text::describe_clocks(survey_);
    if (outcome.empty()) return;
    if (std::ranges::all_of(fits, &ClockFit::is_reference)) {
      plan_.messages.emplace_back(
          "The clocks could not be aligned, since too few collectives match. Times stay as each "
          "host recorded them.");
      return;
    }
    if (std::ranges::all_of(fits, [&](const ClockFit& it) { return is_aligned_already(it); })) {
      plan_.messages.emplace_back("The clocks are aligned already, so times stay as they are.");
      return;
    }
    plan_.messages.push_back(outcome);
    Nanos earliest = 1;
    for (const ClockFit& fit : fits) {
      edits_[fit.source].clock = fit;
      edits_[fit.source].notes.push_back({aligned_code, "merge has moved the times. " + outcome});
      earliest = std::min(earliest, time_of(fit.source).from);
    }
    // In a trace whose times count from its own start, an earlier rank would lie before zero.
    for (const ClockFit& fit : fits) edits_[fit.source].clock.offset_ns -= 1 - earliest;
  }

  void choose_ranks() {
    std::set<std::int64_t> all;
    for (std::size_t at = 0; at < edits_.size(); ++at) {
      editing::Edit& edit = edits_[at];
      edit.is_left_out = true;
      if (!survey_.sources[at].rank_logs) continue;
      for (const RankLog& log : survey_.sources[at].rank_logs->ranks) {
        all.insert(log.rank);
        const auto has_it = [&](const RankRange& range) { return range.contains(log.rank); };
        if (std::ranges::none_of(options_.ranks, has_it)) {
          edit.pids_left_out.insert(log.pid);
        } else {
          edit.is_left_out = false;
        }
      }
    }
    if (std::ranges::all_of(edits_, &editing::Edit::is_left_out)) {
      throw Error("--ranks keeps nothing: the inputs have " +
                  (all.empty() ? "no ranks" : text::ranks_label({all.begin(), all.end()})));
    }
    for (const RankRange& range : options_.ranks) {
      const auto next = all.lower_bound(range.first);
      if (next != all.end() && range.contains(*next)) continue;
      plan_.messages.push_back("No input has " + in_words(range) + ".");
    }
  }

  // That of all the job's ranks, so that a window is the same whichever are chosen.
  [[nodiscard]] Window whole_time() const {
    Window whole{end_of_time, 0};
    const auto take = [&](std::size_t source) {
      const Window own = time_of(source);
      if (own.from > 0) whole = {std::min(whole.from, own.from), std::max(whole.to, own.to)};
    };
    if (survey_.job) {
      for (const JobRank& rank : survey_.job->ranks) {
        take(rank.source);
        std::ranges::for_each(rank.cycles, take);
      }
    }
    const bool has_job = whole.to > 0;
    for (std::size_t at = 0; at < edits_.size() && !has_job; ++at) take(at);
    return whole.to > 0 ? whole : Window{0, 0};
  }

  void choose_time() {
    const Window whole = whole_time();
    Window window;
    if (options_.from) window.from = options_.from->in_source_starting(whole.from);
    if (options_.to) window.to = options_.to->in_source_starting(whole.from);
    for (std::size_t at = 0; at < edits_.size(); ++at) {
      const Window own = time_of(at);
      edits_[at].window = window;
      edits_[at].is_left_out |=
          window.from > own.to || window.to <= std::max(window.from, own.from);
    }
    if (std::ranges::all_of(edits_, &editing::Edit::is_left_out)) {
      throw Error("--from and --to keep nothing: the inputs last " +
                  text::exact_seconds(whole.to - whole.from) + ", from " +
                  std::to_string(whole.from) + " ns");
    }
  }

  void mark_as_excerpt(std::size_t source) {
    editing::Edit& edit = edits_[source];
    // What a capped recording states from before its timeline goes only with its carried totals.
    if (const std::optional<Nanos> start = survey_.sources[source].timeline_start) {
      edit.window.from = std::max(edit.window.from, edit.clock.aligned(*start));
    }
    edit.notes.push_back(
        {"excerpt", edit.window.is_everything()
                        ? "merge has kept only some ranks of a recording. The joules of the others "
                          "on a shared meter may be charged to these."
                        : "merge has kept only a part of the time, without totals of the whole "
                          "run such as metrics and recorded kernels."});
  }

  const Summary& survey_;
  const MergeOptions& options_;
  std::vector<editing::Edit> edits_;  // As the sources are listed.
  MergePlan plan_;
};

}  // namespace

MergePlan plan_merge(const Summary& survey, const MergeOptions& options) {
  return MergePlanner(survey, options).make();
}

}  // namespace wattline::cli
