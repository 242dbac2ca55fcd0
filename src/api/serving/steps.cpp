// The life of an engine's steps.
#include "api/serving/engine.h"
#include "api/serving/runs.h"
#include "model/bounds.h"
#include "probe/gate.h"

namespace wattline::api::serving {
namespace {

constexpr std::size_t most_step_parts = HandleParts::slots;
// Threads that record steps of one engine may reach its lock in any order.
constexpr Nanos most_step_disorder = second;

void check(GivenParts parts) {
  if (parts.count == 0) return;
  if (!parts.first || parts.count > most_step_parts || parts.stride < sizeof *parts.first ||
      parts.stride > 4'096) {
    throw Error("the parts of a step are not valid");
  }
}

wattline_step_part part_at(GivenParts parts, std::size_t at) {
  wattline_step_part part;
  std::memcpy(&part, reinterpret_cast<const char*>(parts.first) + at * parts.stride, sizeof part);
  return part;
}

}  // namespace

std::uint32_t Engine::vacant_step() {
  std::uint32_t slot = 0;
  while (slot < steps_.size() && steps_[slot].handle != 0) ++slot;
  if (slot < most_open_steps) {
    if (slot == steps_.size()) steps_.emplace_back();
    return slot;
  }
  // Its span stays open, as any does that is never ended: an end would give it a false length.
  Step& oldest = *std::ranges::min_element(steps_, {}, &Step::serial);
  count(Loss::dropped_records);
  ++last_number_;
  for (std::size_t at = 0; at < oldest.parts.size(); ++at) {
    Request& request = *oldest.members[at].request;
    if (request.number == oldest.parts[at].request && !oldest.members[at].is_late) {
      --request.open_steps;
      if (request.is_finished || request.has_held_preemption) oldest.waiting.push_back(&request);
    }
  }
  release(oldest);
  return static_cast<std::uint32_t>(&oldest - steps_.data());
}

wattline_engine_step Engine::begin_step() {
  const std::uint32_t slot = vacant_step();
  Step& step = steps_[slot];
  take_serial(step);
  step.handle =
      HandleParts{identity.id, generation, slot, static_cast<std::uint32_t>(step.serial)}.id();
  step.span = wattline_step_begin();
  step.start = probe::now();
  return {step.handle};
}

// Nothing counts the steps that ran at level off, so any pause leaves a gap.
void Engine::take_serial(Step& step) {
  step.serial = ++last_serial_;
  const std::uint32_t epoch = probe::current_epoch();
  if (std::exchange(epoch_, epoch) != epoch && last_number_ != 0) ++last_number_;
}

Engine::Step& Engine::open_step(wattline_engine_step step) {
  const std::uint32_t slot = HandleParts::of(step.id).slot;
  if (slot < steps_.size() && steps_[slot].handle == step.id) return steps_[slot];
  throw Error("the handle of the step is stale");
}

void Engine::add_to_step(wattline_engine_step step, GivenParts parts) {
  check(parts);
  add(open_step(step), parts);
  publish_stages();
}

void Engine::end_step(wattline_engine_step handle) {
  Step& step = open_step(handle);
  const Nanos end = std::max({probe::now(), step.start, last_end_});
  wattline_span_end(step.span);
  close(step, step.start, end);
}

void Engine::record_step(GivenParts parts, Nanos start, Nanos end) {
  const Nanos now = probe::now();
  if (end == 0) end = std::max(now, start);
  if (!is_plausible(start, now) || !is_plausible(end, now) || end < start) {
    ++last_number_;
    return count(Loss::invalid_calls);
  }
  check(parts);
  const Nanos ahead = std::max<Nanos>(end - now, 0);
  start -= ahead;
  end -= ahead;
  if (last_end_ - end <= most_step_disorder) end = std::max(end, last_end_);
  take_serial(recorded_);
  add(recorded_, parts);
  close(recorded_, start, end);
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

void Engine::add(Step& step, GivenParts parts) {
  const std::size_t most = step.parts.size() + parts.count;
  if (most > step.members.capacity()) {
    if (most > 2 * most_step_parts) throw Error("a step has too many parts");
    step.parts.reserve(std::bit_ceil(most));
    step.waiting.reserve(std::bit_ceil(most));
    step.members.reserve(std::bit_ceil(most));
  }
  for (std::size_t at = 0; at < parts.count; ++at) {
    const wattline_step_part given = part_at(parts, at);
    if (given.request.id == 0) continue;
    Request* request = requests_.find(given.request.id);
    if (!request || given.accepted > given.drafts) [[unlikely]] {
      const HandleParts handle = HandleParts::of(given.request.id);
      if (handle.engine != identity.id || handle.generation == generation) {
        count(Loss::invalid_calls);
      }
      continue;
    }

    std::size_t place = step.parts.size();
    if (request->newest_step < step.serial) [[likely]] {
      request->newest_step = step.serial;
      request->place_in_step = static_cast<std::uint32_t>(place);
    } else if (request->newest_step == step.serial) {
      place = request->place_in_step;
    } else {
      place =
          std::ranges::find(step.parts, request->number, &StepPart::request) - step.parts.begin();
    }
    if (place == step.parts.size()) [[likely]] {
      step.parts.push_back({request->number, request->account, request->context_tokens});
      step.members.push_back({request, 0, request->is_finished});
      if (!request->is_finished) ++request->open_steps;
    }

    StepPart& part = step.parts[place];
    if (given.prefill_tokens != 0 || request->stage != Stage::active) [[unlikely]] {
      advance(*request, step, given, part);
    } else {
      accumulate(request->context_tokens, given.output_tokens);
    }
    accumulate(part.output_tokens, given.output_tokens);
    if (given.drafts != 0) {
      accumulate(step.members[place].rejected_drafts,
                 given.drafts - std::min(given.accepted, given.output_tokens));
      instruments.verify(given.drafts, given.accepted);
    }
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

void Engine::close(Step& step, Nanos start, Nanos end) {
  Runs gaps(Nanos{}, [&](Nanos gap, std::uint64_t times) {
    instruments.record(WATTLINE_TIME_BETWEEN_TOKENS, gap, times);
  });
  const std::size_t size = step.parts.size();
  const double share = 1.0 / static_cast<double>(std::max<std::size_t>(size, 1));
  for (std::size_t at = 0; at < size; ++at) {
    StepPart& part = step.parts[at];
    const Member member = step.members[at];
    Request& request = *member.request;
    const bool is_known = request.number == part.request;

    std::uint32_t decoded =
        part.output_tokens - (part.prefill_tokens != 0 && part.output_tokens != 0);
    accumulate(decoded, member.rejected_drafts);
    part.decode_tokens = decoded;
    std::uint64_t rejected = member.rejected_drafts;

    if (member.is_late || !is_known || request.stage == Stage::ended) [[unlikely]] {
      rejected += std::exchange(part.output_tokens, 0);
    } else {
      const std::uint32_t output = part.output_tokens;
      if (request.last_token == 0) [[unlikely]] {
        time_first_work(request, start, end, output);
      } else if (output != 0) {
        const Nanos gap = std::max<Nanos>(end - request.last_token, 0);
        request.last_token += gap;
        gaps.add(output, output == 1 ? gap : gap / output, output);
      }
      request.latest = std::max(request.latest, end);
      --request.open_steps;
      if (request.is_finished || request.has_held_preemption) [[unlikely]] {
        step.waiting.push_back(&request);
      }
    }

    writer.count(part.account, {.output = part.output_tokens});
    if ((part.prefill_tokens | rejected) != 0) {
      const TokenCounts more{
          .prefill = part.prefill_tokens, .rejected = rejected, .redone = part.redone_tokens};
      writer.count(part.account, more);
      if (is_known) {
        request.tokens.prefill += more.prefill;
        request.tokens.rejected += more.rejected;
        request.tokens.redone += more.redone;
      }
    }
    if (is_known) [[likely]] {
      ++request.steps;
      request.tokens.output += part.output_tokens;
      request.work.add(part, share);
    }
  }
  ++steps_ended_;
  instruments.record(WATTLINE_STEP_TIME, end - start);
  instruments.record(WATTLINE_BATCH_SIZE, static_cast<std::int64_t>(size));
  write(step, start, end);
  release(step);
}

void Engine::write(const Step& step, Nanos start, Nanos end) {
  if (end < last_end_) {
    ++last_number_;
    return count(Loss::late_records);
  }
  last_end_ = end;
  std::span<const StepPart> left = step.parts;
  do {
    const std::size_t taken = std::min(left.size(), limits::requests_per_step);
    writer.write(EngineStep{no_track, ++last_number_, start, end, left.first(taken)});
    left = left.subspan(taken);
  } while (!left.empty());
}

// Does what waited for the step, and leaves it vacant.
void Engine::release(Step& step) {
  for (Request* request : step.waiting) {
    if (request->has_held_preemption &&
        (request->preempted_in == step.serial || request->open_steps == 0)) {
      write_preemption(*request);
    }
    if (request->is_finished && request->open_steps == 0 && request->stage != Stage::ended) {
      end(*request);
    }
  }
  publish_stages();
  step.handle = 0;
  step.parts.clear();
  step.members.clear();
  step.waiting.clear();
  if (step.members.capacity() > limits::requests_per_step) step = {};
}

}  // namespace wattline::api::serving
