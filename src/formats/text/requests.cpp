#include "formats/text/requests.h"

#include <fmt/core.h>

#include "formats/text/tables.h"
#include "formats/text/units.h"
#include "model/bill.h"
#include "model/bounds.h"

namespace wattline::text {
namespace {

struct CauseWords {
  std::string_view label;
  std::string_view phrase;
};

constexpr std::array<CauseWords, cause_keys.size()> cause_words{{
    {"queueing", "queueing for its turn"},
    {"own prefill", "the prefill of its own prompt"},
    {"decoding", "decoding its output"},
    {"others' prefill", "stalls behind other requests' prefill"},
    {"preemption", "preemption, with the work that was redone"},
    {"host gaps", "host gaps, in which no step ran"},
    {"throttling", "throttling of the GPU"},
    {"unknown", "unknown, since steps of that time are not in the recording"},
}};

constexpr std::size_t id_columns = 48;

std::string quoted_id(const std::string& id) { return "'" + fit(id, id_columns) + "'"; }

std::string or_dash(const std::optional<Nanos>& time) { return time ? duration(*time) : "-"; }

std::string largest_part(const RequestSummary& request) {
  const auto cause = static_cast<std::size_t>(request.largest_cause());
  const Nanos time = request.by_cause_ns[cause];
  std::string text = fmt::format("{} ({}), was {}", duration(time), share(time, request.e2e_ns),
                                 cause_words[cause].phrase);
  if (request.largest_cause() == Cause::stall && request.stalled_behind) {
    text += ", most of all that of " + quoted_id(*request.stalled_behind);
  }
  return text + ".";
}

// One that was never finished has no end, and so no time to compare.
std::vector<const RequestSummary*> ended_by_slowness(const Summary& summary) {
  std::vector<const RequestSummary*> ended;
  for (const RequestSummary& request : summary.requests) {
    if (request.outcome != Outcome::unfinished && request.e2e_ns > 0) ended.push_back(&request);
  }
  std::ranges::stable_sort(ended, std::greater{}, &RequestSummary::e2e_ns);
  return ended;
}

std::string oldest_unfinished(const Summary& summary) {
  const RequestSummary* oldest = nullptr;
  for (const RequestSummary& each : summary.requests) {
    if (each.outcome != Outcome::unfinished) continue;
    if (!oldest || each.e2e_ns > oldest->e2e_ns) oldest = &each;
  }
  if (!oldest) return "";
  return paragraph(fmt::format("Unfinished requests are not ranked. {} had been open for {}.",
                               quoted_id(oldest->id), duration(oldest->e2e_ns)),
                   "  ");
}

std::string describe_tokens(const TokenCounts& tokens) {
  std::string text = counted(tokens.prompt, "prompt token");
  if (tokens.cached > 0) text += " (" + number(tokens.cached) + " cached)";
  text += ", " + counted(tokens.output, "output token");
  if (tokens.rejected > 0) text += ", " + number(tokens.rejected) + " rejected";
  if (tokens.preemptions > 0) text += ", " + counted(tokens.preemptions, "preemption");
  if (tokens.redone > 0) text += " with " + counted(tokens.redone, "token") + " redone";
  return text;
}

std::string describe_latency(const RequestSummary& request) {
  if (!request.queue_ns) return "it was in no step";
  std::string text = "first step after " + duration(*request.queue_ns);
  if (request.ttft_ns) text += ", first token after " + duration(*request.ttft_ns);
  if (request.tpot_ns) text += ", then one every " + duration(*request.tpot_ns);
  return text;
}

std::string describe_cost(const RequestSummary& request, const Tariff& tariff) {
  const bool lacks_steps = request.by_cause_ns[static_cast<std::size_t>(Cause::unknown)] > 0;
  std::string text = fmt::format("GPU time {}{} in {}, energy ", lacks_steps ? "at least " : "",
                                 duration(request.gpu_ns), counted(request.steps, "step"));
  if (!request.energy) return text + "unknown";
  const auto [all, idle, is_partial] = *request.energy;
  text += (is_partial ? "at least " : "") + joules(all);
  text += idle > 0 ? " with " + joules(idle) + " of idle" : " above idle";
  const std::optional<double> cost = at_rate(all, tariff.price);
  return cost ? text + ", costing " + significant(*cost) : text;
}

std::string parts_of(const RequestSummary& request) {
  Grid grid({"Where its time went", "Time", "Share"});
  for (std::size_t cause = 0; cause < cause_words.size(); ++cause) {
    const Nanos time = request.by_cause_ns[cause];
    if (time == 0 && cause == static_cast<std::size_t>(Cause::unknown)) continue;
    grid.add({std::string(cause_words[cause].label), time == 0 ? "0" : duration(time),
              time == 0 ? "-" : share(time, request.e2e_ns)});
  }
  grid.add({"end to end", duration(request.e2e_ns), "100%"});
  return grid.render();
}

}  // namespace

std::string_view cause_label(Cause cause) {
  return cause_words[static_cast<std::size_t>(cause)].label;
}

std::string slowest_requests(const Summary& summary, std::size_t most_rows) {
  const std::vector<const RequestSummary*> ended = ended_by_slowness(summary);
  if (ended.empty()) return oldest_unfinished(summary);
  Grid grid({"Id", "End to end", "First token", "Largest part", "Share"});
  // Past those that are kept for their slowness, a slower one may have been forgotten.
  for (const RequestSummary* each :
       first_of(ended, std::min(most_rows, limits::slowest_requests))) {
    const auto cause = static_cast<std::size_t>(each->largest_cause());
    std::string name = each->id.empty() ? "(no id)" : each->id;
    if (each->outcome != Outcome::completed) {
      name += fmt::format(" ({})", outcome_names[static_cast<std::size_t>(each->outcome)]);
    }
    grid.add({name, duration(each->e2e_ns), or_dash(each->ttft_ns),
              std::string(cause_words[cause].label),
              share(each->by_cause_ns[cause], each->e2e_ns)});
  }
  return grid.render() + oldest_unfinished(summary) +
         paragraph("`wattline report FILE --request ID` explains one.", "  ");
}

std::string slowest_request_finding(const Summary& summary) {
  const std::vector<const RequestSummary*> ended = ended_by_slowness(summary);
  if (ended.empty()) return "";
  const RequestSummary& slowest = *ended.front();
  return fmt::format("The slowest request, {}, took {}. The largest part, {}",
                     quoted_id(slowest.id), duration(slowest.e2e_ns), largest_part(slowest));
}

std::string explain(const Summary& summary, const RequestSummary& request) {
  const bool has_ended = request.outcome != Outcome::unfinished;
  const SourceSummary& source = summary.sources[request.source];
  const Nanos offset = request.arrival - source.source.start;
  std::string arrival = "arrived at " + exact_seconds(offset - offset % microsecond, 6);
  if (summary.sources.size() > 1) arrival += " in " + source.path;
  const std::string verdict = request.e2e_ns == 0
                                  ? "It ended as it arrived."
                                  : fmt::format("The largest part of its {}, {}",
                                                duration(request.e2e_ns), largest_part(request));
  return section(fmt::format("Request {}: {} after {}", quoted_id(request.id),
                             has_ended ? outcome_names[static_cast<std::size_t>(request.outcome)]
                                       : "still unfinished",
                             duration(request.e2e_ns)),
                 paragraph(verdict, "  ") + "\n" +
                     (request.e2e_ns > 0 ? parts_of(request) + "\n" : "") +
                     paragraph(dimension_labels(request.dimensions), "  ") +
                     paragraph(arrival, "  ") + paragraph(describe_tokens(request.tokens), "  ") +
                     paragraph(describe_latency(request), "  ") +
                     paragraph(describe_cost(request, summary.tariff), "  "));
}

}  // namespace wattline::text
