#include "model/serving_checks.h"

#include <algorithm>
#include <bit>

#include "model/bounds.h"

namespace wattline {
namespace {

// No number is 0.
bool repeats_a_request(std::span<const StepPart> parts) {
  if (std::ranges::adjacent_find(parts, std::greater_equal{}, &StepPart::request) == parts.end()) {
    return false;
  }
  std::vector<RequestNumber> seen(std::bit_ceil(2 * parts.size()));
  for (const StepPart& part : parts) {
    std::size_t at = mix_bits(part.request);
    for (; seen[at &= seen.size() - 1] != 0; ++at) {
      if (seen[at] == part.request) return true;
    }
    seen[at] = part.request;
  }
  return false;
}

}  // namespace

std::optional<Loss> fault_of(const RequestBegin& record) {
  if (record.number == 0 || record.id.size() > limits::request_id_bytes ||
      record.cached_tokens > record.prompt_tokens) {
    return Loss::malformed_records;
  }
  if (!is_valid_interval(record.arrival, record.arrival)) return Loss::invalid_timestamps;
  return std::nullopt;
}

std::optional<Loss> fault_of(const Preemption& record) {
  if (record.number == 0) return Loss::malformed_records;
  if (!is_valid_interval(record.time, record.time)) return Loss::invalid_timestamps;
  return std::nullopt;
}

std::optional<Loss> fault_of(const RequestEnd& record) {
  if (record.number == 0 || record.id.size() > limits::request_id_bytes ||
      record.outcome > Outcome::unfinished || record.tokens.cached > record.tokens.prompt) {
    return Loss::malformed_records;
  }
  Nanos latest = record.arrival;
  for (const Nanos time : {record.first_step, record.first_token, record.last_token}) {
    if (time == 0) continue;
    if (time < latest) return Loss::invalid_timestamps;
    latest = time;
  }
  if (!is_valid_interval(record.arrival, record.time) || record.time < latest) {
    return Loss::invalid_timestamps;
  }
  return std::nullopt;
}

std::optional<Loss> StepChecks::admit(const EngineStep& step) {
  const auto is_sound = [](const StepPart& part) {
    return part.request != 0 && part.redone_tokens <= part.prefill_tokens;
  };
  if (step.number <= last_number_ || step.parts.size() > limits::requests_per_step ||
      !std::ranges::all_of(step.parts, is_sound) || repeats_a_request(step.parts)) {
    return Loss::malformed_records;
  }
  if (!is_valid_interval(step.start, step.end)) return Loss::invalid_timestamps;
  if (step.end < last_end_) return Loss::late_records;
  last_number_ = step.number;
  last_end_ = step.end;
  return std::nullopt;
}

}  // namespace wattline
