// What a step's parts do to their requests: when they are added, and when the step ends.
//
// Most parts of a batch only decode, for a request that is under way. Both passes take those in a
// loop that calls nothing, which halves their cost, and leave any other to the general function.
#include "api/serving/engine.h"
#include "api/serving/runs.h"

namespace wattline::api::serving {
namespace {

constexpr std::size_t most_step_parts = HandleParts::slots;

}  // namespace

void GivenParts::check() const {
  if (count == 0) return;
  if (!first || count > most_step_parts || stride < sizeof *first || stride > 4'096 ||
      stride % alignof(wattline_step_part) != 0) {
    throw Error("the parts of a step are not valid");
  }
}

// Moves the request's context and stage on.
void Engine::advance(Request& request, const Step& step, const wattline_step_part& given,
                     StepPart& part) {
  // A pipelined scheduler learns a step's output only after it has preempted the request.
  if (step.serial <= request.preempted_in && given.prefill_tokens == 0) {
    return accumulate(request.lost_tokens != 0 ? request.lost_tokens : request.context_tokens,
                      given.output_tokens);
  }
  accumulate(part.prefill_tokens, given.prefill_tokens);
  const std::uint32_t redone = std::min(given.prefill_tokens, request.lost_tokens);
  request.lost_tokens -= redone;
  accumulate(part.redone_tokens, redone);
  accumulate(request.context_tokens, given.prefill_tokens);
  const auto prompt = static_cast<std::uint32_t>(request.tokens.prompt);
  if (given.output_tokens != 0) {
    // Another process may have done its prefill.
    const std::uint32_t unseen = prompt - std::min(prompt, request.context_tokens);
    accumulate(part.context_tokens, unseen);
    request.context_tokens += unseen;
    accumulate(request.context_tokens, given.output_tokens);
    request.lost_tokens = 0;
  }
  if (request.is_finished) return;
  const bool is_whole = request.lost_tokens == 0 && request.context_tokens >= prompt;
  move(request, is_whole ? Stage::active : Stage::prefilling);
}

inline void Engine::add_drafts(Member& member, const wattline_step_part& given) {
  accumulate(member.rejected_drafts, given.drafts - std::min(given.accepted, given.output_tokens));
  const auto counted = [](std::uint32_t drafts) {
    return static_cast<std::uint8_t>(std::min<std::uint32_t>(drafts, UINT8_MAX));
  };
  member.verified = {counted(given.drafts), counted(given.accepted)};
}

// Returns the index of the first part that does more than decode, or `parts.count`.
std::size_t Engine::add_decoding(Step& step, const GivenParts& parts, std::size_t at) {
  const std::uint64_t serial = step.serial;
  StepPart* const records = step.parts.data();
  Member* const members = step.members.data();
  std::size_t place = step.size;
  for (const std::size_t count = parts.count; at < count; ++at, ++place) {
    const wattline_step_part& given = parts[at];
    Request* request = given.request.id == 0 ? nullptr : requests_.find(given.request.id);
    if (!request || given.prefill_tokens != 0 || given.accepted > given.drafts ||
        request->stage != Stage::active || request->is_finished || request->newest_step >= serial)
        [[unlikely]] {
      break;
    }
    request->newest_step = serial;
    request->place_in_step = static_cast<std::uint32_t>(place);
    ++request->open_steps;
    records[place] = {.request = request->number,
                      .account = request->account,
                      .context_tokens = request->context_tokens,
                      .output_tokens = given.output_tokens};
    accumulate(request->context_tokens, given.output_tokens);
    members[place] = {request};
    if (given.drafts != 0) add_drafts(members[place], given);
  }
  step.size = place;
  return at;
}

// Left out, its work would be billed to the requests beside it.
void Engine::add_unmeasured(Step& step, const wattline_step_part& given) {
  if (given.prefill_tokens == 0 && given.output_tokens == 0 && given.drafts == 0) return;
  if (step.unmeasured == unmeasured_numbers_.size()) {
    unmeasured_numbers_.push_back(requests_.take_number());
  }
  step.parts[step.size] = {.request = unmeasured_numbers_[step.unmeasured++],
                           .account = accounts_.other(),
                           .prefill_tokens = given.prefill_tokens,
                           .output_tokens = given.output_tokens};
  Member& member = step.members[step.size++] = {.request = &nobody_, .is_unmeasured = true};
  add_drafts(member, given);
}

void Engine::add_any(Step& step, const wattline_step_part& given) {
  if (given.accepted > given.drafts) return count(Loss::invalid_calls);
  const HandleParts handle = HandleParts::of(given.request.id);
  const bool is_a_parents = handle.engine == identity.id && handle.generation != generation;
  if (given.request.id == 0 || is_a_parents) return add_unmeasured(step, given);
  Request* request = requests_.find(given.request.id);
  if (!request) return count(Loss::invalid_calls);

  std::size_t place = step.size;
  if (request->newest_step < step.serial) {
    request->newest_step = step.serial;
    request->place_in_step = static_cast<std::uint32_t>(place);
  } else if (request->newest_step == step.serial) {
    place = request->place_in_step;
  } else {
    const std::span added(step.parts.data(), step.size);
    place = std::ranges::find(added, request->number, &StepPart::request) - added.begin();
  }
  Member& member = step.members[place];
  if (place == step.size) {
    ++step.size;
    step.parts[place] = {request->number, request->account, request->context_tokens};
    member = {.request = request, .is_late = request->is_finished};
    if (!request->is_finished) ++request->open_steps;
  }

  accumulate(step.parts[place].output_tokens, given.output_tokens);
  advance(*request, step, given, step.parts[place]);
  if (given.drafts == 0) return;
  member.verified.pass_to(instruments, 1);
  add_drafts(member, given);
}

void Engine::add(Step& step, const GivenParts& parts) {
  const std::size_t most = step.size + parts.count;
  if (most > step.members.size()) {
    if (most > 2 * most_step_parts) throw Error("a step has too many parts");
    step.parts.resize(std::bit_ceil(most));
    step.waiting.reserve(std::bit_ceil(most));
    step.members.resize(std::bit_ceil(most));
  }
  for (std::size_t at = 0; (at = add_decoding(step, parts, at)) < parts.count; ++at) {
    add_any(step, parts[at]);
  }
}

void Engine::time_first_work(Request& request, Nanos start, Nanos end,
                             std::uint32_t output_tokens) {
  if (request.first_step == 0) {
    request.first_step = std::max(start, request.arrival);
    instruments.record(WATTLINE_QUEUE_TIME, request.first_step - request.arrival);
  }
  if (output_tokens == 0) return;
  request.first_token = request.last_token = std::max(end, request.first_step);
  instruments.record(WATTLINE_TIME_TO_FIRST_TOKEN, request.first_token - request.arrival);
  if (output_tokens > 1) instruments.record(WATTLINE_TIME_BETWEEN_TOKENS, 0, output_tokens - 1);
}

// Counts one step's parts. Its destruction passes the last of their figures on.
class Engine::Counting {
 public:
  Counting(Engine& engine, Step& step, Nanos start, Nanos end)
      : engine_(engine),
        step_(step),
        start_(start),
        end_(end),
        share_(1.0 / static_cast<double>(std::max<std::size_t>(step.size, 1))),
        gaps_(engine.instruments),
        verified_(engine.instruments) {}

  // Returns the index of the first part that does more than decode, or the step's size.
  [[gnu::noinline]] std::size_t count_decoding(std::size_t at) {
    StepPart* const parts = step_.parts.data();
    const Member* const members = step_.members.data();
    const std::size_t size = step_.size;
    const Nanos end = end_;
    for (; at < size; ++at) {
      StepPart& part = parts[at];
      const Member& member = members[at];
      Request& request = *member.request;
      if (request.number != part.request || request.is_finished || request.has_held_preemption ||
          request.last_token == 0 || part.prefill_tokens != 0) [[unlikely]] {
        break;
      }
      part.decode_tokens = part.output_tokens;
      time_output(request, part.output_tokens, end);
      leave(request, end);
      if (member.verified.drafts != 0) {
        count_drafts(member, part);
        request.tokens.rejected += member.rejected_drafts;
      }
      engine_.writer.count(part.account,
                           {.output = part.output_tokens, .rejected = member.rejected_drafts});
      ++request.steps;
      request.tokens.output += part.output_tokens;
      request.work.add_decoding(part, share_);
    }
    return at;
  }

  void count_any(std::size_t at) {
    StepPart& part = step_.parts[at];
    const Member& member = step_.members[at];
    Request& request = *member.request;
    const bool is_known = request.number == part.request;

    part.decode_tokens = part.output_tokens - (part.prefill_tokens != 0 && part.output_tokens != 0);
    if (member.verified.drafts != 0) count_drafts(member, part);
    std::uint64_t rejected = member.rejected_drafts;
    if (member.is_unmeasured) {
      // All that is known of its prompt.
      engine_.writer.count(part.account, {.prompt = part.prefill_tokens});
    } else if (member.is_late || !is_known || request.stage == Stage::ended) {
      rejected += std::exchange(part.output_tokens, 0);
    } else {
      if (request.last_token == 0) {
        engine_.time_first_work(request, start_, end_, part.output_tokens);
      } else {
        time_output(request, part.output_tokens, end_);
      }
      leave(request, end_);
      if (request.is_finished || request.has_held_preemption) step_.waiting.push_back(&request);
    }

    const TokenCounts more{.prefill = part.prefill_tokens,
                           .output = part.output_tokens,
                           .rejected = rejected,
                           .redone = part.redone_tokens};
    engine_.writer.count(part.account, more);
    if (!is_known) return;
    ++request.steps;
    request.tokens.merge(more);
    request.work.add_decoding(part, share_);
    request.work.add_prefill(part);
  }

 private:
  // The time since a request's last token, and how many tokens share it.
  struct Gap {
    Nanos time;
    std::uint32_t tokens;

    void pass_to(EngineInstruments& to, std::uint64_t times) const {
      to.record(WATTLINE_TIME_BETWEEN_TOKENS, time / tokens, times * tokens);
    }
    bool operator==(const Gap&) const = default;
  };

  [[gnu::always_inline]] void time_output(Request& request, std::uint32_t tokens, Nanos end) {
    if (tokens == 0) return;
    const Nanos gap = std::max<Nanos>(end - request.last_token, 0);
    request.last_token += gap;
    gaps_.add(tokens, {gap, tokens});
  }
  [[gnu::always_inline]] void count_drafts(const Member& member, StepPart& part) {
    accumulate(part.decode_tokens, member.rejected_drafts);
    verified_.add(member.verified.accepted, member.verified);
  }
  static void leave(Request& request, Nanos end) {
    request.latest = std::max(request.latest, end);
    --request.open_steps;
  }

  Engine& engine_;
  Step& step_;
  Nanos start_;
  Nanos end_;
  double share_;  // Of each part, in the step's fixed cost.
  Runs<Gap> gaps_;
  Runs<Verified> verified_;
};

void Engine::count_parts(Step& step, Nanos start, Nanos end) {
  Counting counting(*this, step, start, end);
  for (std::size_t at = 0; (at = counting.count_decoding(at)) < step.size; ++at) {
    counting.count_any(at);
  }
}

}  // namespace wattline::api::serving
