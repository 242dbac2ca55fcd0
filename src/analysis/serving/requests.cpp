#include "analysis/serving/requests.h"

#include "model/bounds.h"
#include "model/kept_requests.h"

namespace wattline::serving {
namespace {

// A step can still have a part of a request that an engine remembers having finished.
constexpr std::size_t lately_ended = 8'192;

// The record since which `count` of them have been heard of, and at most a step's parts more.
std::uint64_t freshest_since(std::vector<std::uint64_t> last_records, std::size_t count) {
  if (last_records.size() <= count) return 0;
  const auto oldest = last_records.end() - static_cast<std::ptrdiff_t>(count);
  std::ranges::nth_element(last_records, oldest);
  return *oldest;
}

// Returns which to keep, having put them in the order of their arrival.
std::vector<bool> sort_and_choose(std::vector<Request*>& requests) {
  const auto order = [](const Request* each) {
    return std::tuple(each->arrival, each->engine, each->number);
  };
  if (!std::ranges::is_sorted(requests, {}, order)) std::ranges::sort(requests, {}, order);
  std::vector<Standing> standings;
  standings.reserve(requests.size());
  for (const Request* each : requests) {
    standings.push_back({each->outcome, each->end - each->arrival, each->is_sought});
  }
  return choose_kept(standings);
}

}  // namespace

void Request::see(const StepPart& part, Nanos step_end) {
  TokenCounts& seen = untimed->seen;
  seen.prefill += part.prefill_tokens;
  seen.redone += part.redone_tokens;
  seen.output += part.output_tokens;
  const std::uint32_t from_prefill = part.prefill_tokens > 0 && part.output_tokens > 0 ? 1 : 0;
  const std::uint32_t decoded = part.output_tokens - from_prefill;
  seen.rejected += part.decode_tokens - std::min(decoded, part.decode_tokens);
  if (part.output_tokens == 0) return;
  if (first_token == 0) first_token = step_end;
  last_token = step_end;
}

void Request::see(const RequestEnd& record) {
  if (!has_begin || id.str() != record.id) id = std::string(record.id);
  has_end = true;
  outcome = record.outcome;
  arrival = record.arrival;
  end = std::max(record.time, record.arrival);
  tokens = record.tokens;
  steps = record.steps;
  first_step = record.first_step;
  first_token = record.first_token;
  last_token = record.last_token;
}

void Request::give_up_at(Nanos time) {
  const auto& [seen, causes] = *untimed;
  end = std::max({time, arrival, last_token});
  tokens = seen;
  steps = causes.steps();
  first_step = causes.first_step();
  if (causes.may_have_started_unseen()) first_step = first_token = last_token = 0;
}

void Request::time(const Timeline& timeline) {
  Causes& causes = untimed->causes;
  by_cause_ns = causes.finish({arrival, end, outcome, steps, first_step}, timeline);
  stalled_behind = causes.stalled_behind();
  may_lack_steps = has_end ? steps > causes.steps() : causes.has_passed_missing_steps();
  untimed.reset();
}

RequestSummary Request::summary(const Tracks& tracks) const {
  const auto since_arrival = [&](Nanos time) {
    return time == 0 ? std::nullopt : std::optional(std::max<Nanos>(time - arrival, 0));
  };
  RequestSummary it{.id = id,
                    .dimensions = with_defaults(tracks[account].dimensions,
                                                tracks[tracks.process_of(account)].dimensions),
                    .outcome = outcome,
                    .tokens = tokens,
                    .steps = steps,
                    .arrival = arrival,
                    .e2e_ns = end - arrival,
                    .queue_ns = since_arrival(first_step),
                    .ttft_ns = since_arrival(first_token),
                    .by_cause_ns = by_cause_ns,
                    .gpu_ns = gpu_ns,
                    .is_sought = is_sought};
  if (!stalled_behind.str().empty()) it.stalled_behind = stalled_behind.str();
  // Tokens that were not seen would make the time of each seem longer.
  const bool knows_tokens = has_end || !may_lack_steps;
  if (knows_tokens && tokens.output > 1 && first_token != 0 && last_token >= first_token) {
    it.tpot_ns = static_cast<Nanos>(static_cast<std::uint64_t>(last_token - first_token) /
                                    (tokens.output - 1));
  }
  return it;
}

Request* Requests::find(TrackId engine, RequestNumber number) {
  const auto found = by_key_.find({engine, number});
  return found == by_key_.end() ? nullptr : &found->second;
}

Request& Requests::add(TrackId engine, TrackId account, RequestNumber number) {
  Request& request = by_key_[{engine, number}];
  request.engine = engine;
  request.account = account;
  request.number = number;
  all_.push_back(&request);
  return request;
}

void Requests::prune(std::size_t most_open, const std::function<void(const Request&)>& abandon) {
  std::vector<std::uint64_t> still_open;
  std::vector<std::uint64_t> ended;
  std::vector<Request*> contenders;
  for (Request* each : all_) {
    if (each->held > 0) continue;
    (each->has_end ? ended : still_open).push_back(each->last_record);
    if (each->has_end && each->is_listed) contenders.push_back(each);
  }
  const std::vector<bool> kept = sort_and_choose(contenders);
  for (std::size_t at = 0; at < kept.size(); ++at) contenders[at]->is_listed = kept[at];

  const std::uint64_t open_since = freshest_since(std::move(still_open), most_open);
  const std::uint64_t ended_since = freshest_since(std::move(ended), lately_ended);
  std::erase_if(all_, [&](const Request* each) {
    const bool is_stale = each->last_record < (each->has_end ? ended_since : open_since);
    if (!is_stale || each->held > 0 || (each->has_end && each->is_listed)) return false;
    if (!each->has_end) abandon(*each);
    by_key_.erase({each->engine, each->number});
    return true;
  });
  // It moves only by leaps, so that the peak of memory does not creep up with chance.
  const std::size_t room = all_.size() / 8 + limits::newest_requests / 8;
  if (prune_at_ < all_.size() + room) prune_at_ = all_.size() + 2 * room;
}

void Requests::copy_held_from(const Requests& original) {
  all_ = original.all_;
  for (Request*& each : all_) {
    if (each->held > 0)
      each = &by_key_.try_emplace({each->engine, each->number}, *each).first->second;
  }
}

std::vector<Request*> Requests::open() {
  std::vector<Request*> found;
  std::ranges::remove_copy_if(all_, std::back_inserter(found), &Request::has_end);
  std::ranges::sort(found, std::greater{}, [](const Request* each) {
    return std::tuple(each->last_record, each->number);
  });
  return found;
}

std::vector<const Request*> Requests::listed() {
  std::vector<Request*> contenders;
  std::ranges::copy_if(all_, std::back_inserter(contenders),
                       [](const Request* each) { return each->is_listed && each->is_timed(); });
  const std::vector<bool> kept = sort_and_choose(contenders);
  std::vector<const Request*> found;
  for (std::size_t at = 0; at < kept.size(); ++at) {
    if (kept[at]) found.push_back(contenders[at]);
  }
  return found;
}

}  // namespace wattline::serving
