#include "formats/text/hangs.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "formats/text/job.h"
#include "formats/text/tables.h"
#include "formats/text/units.h"

namespace wattline::text {
namespace {

constexpr std::size_t most_hangs_named = 2;
constexpr std::size_t most_operations_named = 4;
constexpr std::size_t most_waits_named = 6;
constexpr std::size_t most_spans_named = 4;
constexpr std::size_t hang_name_columns = 70;

std::string cut_name(std::string_view name) { return fit(short_name(name), hang_name_columns); }

std::string collective_label(std::string_view operation, std::uint32_t sequence,
                             std::string_view group) {
  return cut_name(operation) + (sequence == 0 ? "" : " #" + std::to_string(sequence)) +
         (group.empty() ? "" : " of group " + fit(group, hang_name_columns));
}

std::string hang_label(const Hang& hang) {
  if (hang.is_pairwise) return collective_label("sends and receives", 0, hang.group);
  return collective_label(hang.kind == HangKind::mismatch ? "collective" : hang.operation.str(),
                          hang.sequence, hang.group);
}

std::string capitalised(std::string text) {
  if (text.starts_with('r')) text.front() = 'R';
  return text;
}

std::string moment_in(const Summary& summary, std::size_t source, Nanos time) {
  const Nanos offset = std::max<Nanos>(time - summary.sources[source].source.start, 0);
  return exact_seconds(offset - offset % millisecond, 3);
}

std::string who_entered(const Hang& hang) {
  if (hang.kind != HangKind::mismatch) {
    return ranks_label(hang.ranks_with(Attendance::entered)) + " entered it";
  }
  std::map<std::string_view, std::vector<std::int64_t>> by_operation;
  for (const HangRank& rank : hang.ranks) {
    if (rank.part) by_operation[rank.part->operation].push_back(rank.rank);
  }
  std::string text;
  std::size_t named = 0;
  for (const auto& [operation, ranks] : by_operation) {
    if (named++ == most_operations_named) return text + ", and others other operations";
    text += (text.empty() ? "" : ", but ") + ranks_label(ranks) + " entered " + cut_name(operation);
  }
  return text;
}

// "a, b, and c"
std::string in_a_row(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) {
    text += text.empty() ? item : (&item == &items.back() ? ", and " : ", ") + item;
  }
  return text;
}

std::string who_waits_in_pairs(const Hang& hang) {
  const std::string waiters = ranks_label(hang.ranks_with(Attendance::entered));
  const std::string wait = " waited for up to " + duration(hang.waited_ns);
  const std::vector<std::int64_t> absent = hang.ranks_with(Attendance::not_entered);
  if (absent.empty()) {
    return waiters + wait + (hang.kind == HangKind::all_waiting ? ", for each other." : ".");
  }
  if (std::ranges::any_of(hang.ranks, &HangRank::is_in_doubt)) {
    return waiters + wait + ", and " + ranks_label(absent) + " did not.";
  }
  return ranks_label(absent) + " did not answer. " + capitalised(waiters) + wait + ".";
}

// "Rank 1 waited in send to 2, and ranks 3, 4 in recv from 2."
std::string waits_in_pairs(const Hang& hang) {
  std::map<std::string_view, std::vector<std::int64_t>> by_operation;
  std::vector<std::string_view> operations;
  std::vector<std::int64_t> without_peer;
  for (const HangRank& rank : hang.ranks) {
    if (!rank.part) continue;
    std::vector<std::int64_t>& ranks = by_operation[rank.part->operation];
    if (ranks.empty()) operations.emplace_back(rank.part->operation);
    ranks.push_back(rank.rank);
    if (!rank.peer) without_peer.push_back(rank.rank);
  }
  std::vector<std::string> waits;
  for (const std::string_view operation : first_of(operations, most_waits_named)) {
    waits.push_back(ranks_label(by_operation[operation]) +
                    (waits.empty() ? " waited in " : " in ") + fit(operation, hang_name_columns));
  }
  if (operations.size() > most_waits_named) waits.emplace_back("others as the JSON report says");
  std::string text = capitalised(in_a_row(waits)) + ".";
  if (!without_peer.empty()) text += " No peer is named for " + ranks_label(without_peer) + ".";
  return text;
}

std::string who_is_unknown(const Hang& hang) {
  std::string text;
  if (const auto unsure = hang.ranks_with(Attendance::unknown); !unsure.empty()) {
    text += " Whether " + ranks_label(unsure) +
            (hang.is_pairwise ? " answered is unknown." : " entered it is unknown.");
  }
  if (!hang.unrecorded_ranks.empty()) {
    text += " Nothing is known of " + ranks_label(hang.unrecorded_ranks) +
            ", whose collectives are in no recording.";
  }
  if (hang.unnamed_ranks > 0) {
    text += " Nothing is known of " + counted(hang.unnamed_ranks, "more member") + ".";
  }
  return text;
}

// The innermost few.
std::string open_path(const HangRank& rank) {
  const std::size_t skipped =
      rank.open_spans.size() - std::min(rank.open_spans.size(), most_spans_named);
  std::string path = skipped > 0 ? "..." : "";
  for (const NamedInterval& span : std::span(rank.open_spans).subspan(skipped)) {
    path += (path.empty() ? "" : " > ") + fit(span.name, hang_name_columns);
  }
  return path;
}

// "was in load, and was killed by SIGKILL"
std::string state_of(const Summary& summary, const HangRank& rank) {
  const RankProgress& progress = *rank.progress;
  std::vector<std::string> facts;
  if (rank.waits_in) {
    facts.push_back("was itself waiting in " + hang_label(summary.hangs->all[*rank.waits_in]));
  } else if (const auto& last = progress.last_collective;
             last && last->part.phase == CollectivePhase::entered &&
             (rank.open_spans.empty() || rank.open_spans.back().start <= last->part.entered)) {
    facts.push_back("was inside " +
                    collective_label(last->part.operation, last->part.sequence, last->group));
  } else if (!rank.open_spans.empty()) {
    facts.push_back(fmt::format("was in {} since {}", open_path(rank),
                                moment_in(summary, rank.source, rank.open_spans.back().start)));
  } else if (!progress.ending || progress.stopped_since) {
    facts.emplace_back("was in no range");
  }
  if (progress.stopped_since) {
    facts.push_back("was stopped, as by SIGSTOP, at about " +
                    moment_in(summary, rank.source, *progress.stopped_since));
  }
  if (progress.ending) {
    facts.push_back(rank.ending + (progress.ending->is_undated ? " after " : " at ") +
                    moment_in(summary, rank.source, progress.seen_until));
  }
  return in_a_row(facts);
}

std::string suspect_sentence(const Summary& summary, const HangRank& rank) {
  const RankProgress& progress = *rank.progress;
  return fmt::format(
      "Rank {} (pid {}{}) {}.", rank.rank, progress.pid,
      progress.machine.empty() ? "" : " on " + fit(progress.machine, hang_name_columns),
      state_of(summary, rank));
}

std::string last_acts(const Summary& summary, const HangRank& rank) {
  const RankProgress& progress = *rank.progress;
  std::string text;
  const auto add = [&](std::string_view what, const std::string& name, Nanos time) {
    text += fmt::format("{}{} {} at {}", text.empty() ? " Its last " : "; its last ", what, name,
                        moment_in(summary, rank.source, time));
  };
  if (const auto& last = progress.last_collective) {
    add("collective was", collective_label(last->part.operation, last->part.sequence, last->group),
        last->part.entered);
  }
  if (const auto& last = progress.last_span; last && rank.open_spans.empty()) {
    add("range,", fit(last->name, hang_name_columns) + ", ended", last->end);
  }
  if (const auto& last = progress.last_call) add("call was", cut_name(last->name), last->start);
  if (const auto& last = progress.last_kernel) {
    add("recorded kernel was", cut_name(last->name), last->start);
  }
  return text.empty() ? "" : text + ".";
}

// The likeliest first.
std::vector<const HangRank*> suspects_of(const Hang& hang) {
  std::vector<const HangRank*> suspects;
  for (const HangRank& rank : hang.ranks) {
    if (rank.is_suspect) suspects.push_back(&rank);
  }
  std::ranges::stable_sort(suspects, {}, [](const HangRank* rank) {
    return std::tuple(rank->attendance == Attendance::unknown, rank->is_in_doubt,
                      rank->waits_in.has_value());
  });
  return suspects;
}

std::string where_it_leads(const Hang& hang) {
  if (hang.is_in_cycle) {
    return fmt::format("This is a deadlock: the {} wait for each other in a cycle.",
                       hang.is_pairwise ? "ranks" : "groups");
  }
  if (hang.kind == HangKind::all_waiting) {
    return "A send and a receive could answer each other: their tags may differ, or the network "
           "may be at fault.";
  }
  if (std::ranges::any_of(hang.ranks, &HangRank::is_in_doubt)) {
    return hang.root_ranks.empty() ? "Nothing shows which rank holds the others up."
                                   : "The evidence points to " + ranks_label(hang.root_ranks) + ".";
  }
  if (!hang.follows_another() || hang.root_ranks.empty()) return "";
  return "In the end they wait for " + ranks_label(hang.root_ranks) + ".";
}

std::string since_when(const Summary& summary, const Hang& hang) {
  std::string text = "The wait began at " + moment_in(summary, hang.source, hang.since);
  if (summary.sources.size() > 1) {
    text += " of " + fit(summary.sources[hang.source].path, hang_name_columns);
  }
  std::vector<std::int64_t> failed;
  for (const HangRank& rank : hang.ranks) {
    if (rank.part && rank.part->phase == CollectivePhase::failed) failed.push_back(rank.rank);
  }
  if (hang.is_ongoing) text += ", and goes on where the recording ends, so it may yet complete";
  if (!failed.empty()) {
    text += fmt::format(". The {} failed on {}", hang.is_pairwise ? "wait" : "collective",
                        ranks_label(failed));
  }
  return text + (summary.sources.size() > 1 ? ". A rank's times are of its own recording." : ".");
}

}  // namespace

std::string describe_hang(const Summary& /*summary*/, const Hang& hang) {
  std::string text =
      fmt::format("{} {}: ", hang.kind == HangKind::rank_lost ? "The job broke off in" : "Hang in",
                  hang_label(hang));
  if (hang.is_pairwise) return text + who_waits_in_pairs(hang) + who_is_unknown(hang);
  const std::vector<std::int64_t> absent = hang.ranks_with(Attendance::not_entered);
  text += absent.empty()
              ? who_entered(hang)
              : ranks_label(absent) + " did not enter it. " + capitalised(who_entered(hang));
  if (hang.kind == HangKind::all_entered) text += ", which is all,";
  return text + " and waited for up to " + duration(hang.waited_ns) + "." + who_is_unknown(hang);
}

std::vector<std::string> hang_details(const Summary& summary, const Hang& hang,
                                      std::size_t most_ranks) {
  const std::vector<const HangRank*> suspects = suspects_of(hang);
  std::vector<std::string> details;
  if (hang.is_pairwise) details.push_back(waits_in_pairs(hang));
  const std::string may_have =
      hang.is_pairwise ? " It may have answered: " : " It may have entered: ";
  for (const HangRank* rank : first_of(suspects, most_ranks)) {
    details.push_back(suspect_sentence(summary, *rank) +
                      (rank->waits_in ? "" : last_acts(summary, *rank)) +
                      (rank->why_unknown.empty() ? "" : may_have + rank->why_unknown + "."));
  }
  if (suspects.size() > most_ranks) {
    details.push_back("The JSON report has " +
                      counted(suspects.size() - most_ranks, "more such rank") + ".");
  }
  if (suspects.empty() && hang.kind == HangKind::all_entered) {
    details.emplace_back("No rank stands out: a device or the network may be at fault.");
  }
  if (std::string leads = where_it_leads(hang); !leads.empty()) details.push_back(std::move(leads));
  details.push_back(since_when(summary, hang));
  return details;
}

std::vector<std::string> hang_findings(const Summary& summary) {
  if (!summary.hangs) return {};
  const std::vector<Hang>& all = summary.hangs->all;
  std::vector<std::string> found;
  for (const Hang& hang : first_of(all, most_hangs_named)) {
    if (!found.empty() && hang.follows_another() && !hang.is_in_cycle) break;
    found.push_back(describe_hang(summary, hang));
    if (hang.is_pairwise) found.back() += " " + waits_in_pairs(hang);
    const std::vector<const HangRank*> suspects = suspects_of(hang);
    if (!suspects.empty() && suspects.front()->attendance != Attendance::unknown) {
      found.back() += " " + suspect_sentence(summary, *suspects.front());
    }
    if (const std::string leads = where_it_leads(hang); !leads.empty()) found.back() += " " + leads;
  }
  if (const std::size_t more = all.size() - found.size(); more > 0) {
    found.back() += fmt::format(" {} stuck too.",
                                more == 1 ? "1 more group is" : number(more) + " more groups are");
  }
  return found;
}

std::string hang_section(const Summary& summary, std::size_t most_rows) {
  if (!summary.hangs) return "";
  const std::vector<Hang>& all = summary.hangs->all;
  const std::size_t in_full = (most_rows + 4) / 5;
  std::string out;
  for (const Hang& hang : first_of(all, in_full)) {
    out += paragraph(describe_hang(summary, hang), "  ");
    for (const std::string& detail : hang_details(summary, hang, in_full)) {
      out += paragraph(detail, "    ");
    }
  }
  if (all.size() > in_full) {
    Grid grid({"Other groups that are stuck", "Entered", "Waited", "In the end for"});
    for (const Hang& hang : first_of(all, most_rows).subspan(in_full)) {
      grid.add({hang_label(hang), number(hang.ranks_with(Attendance::entered).size()),
                duration(hang.waited_ns),
                hang.root_ranks.empty() ? "?" : rank_list(hang.root_ranks, 2)});
    }
    out += grid.render() + Tables(summary, most_rows).remainder(all.size());
  }
  return section("Hangs", out);
}

}  // namespace wattline::text
