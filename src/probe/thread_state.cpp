#include "probe/thread_state.h"

#include <algorithm>

#include "probe/guard.h"
#include "probe/process.h"

namespace wattline::probe {

using channel::ThreadEvent;

bool ThreadState::begin_step(Label label, const void* engine) noexcept {
  const auto began_unit = [&](const Open& range) {
    return is_step[range.label()] && range.start == unit_start_;
  };
  const bool is_sibling = engine != nullptr && engine == unit_engine_;
  if (!is_sibling && std::any_of(stack_.begin(), stack_.begin() + depth_, began_unit)) return false;
  const KnownName* name = labels.by_id(label);
  process_->sampler().begin_step(name ? name->text() : "");
  return true;
}

void ThreadState::open(Domain domain, Label label, Token token, const void* engine) noexcept {
  const bool begins_unit = is_step[label] && begin_step(label, engine);
  channel::RangeTotal* total = total_of(label);
  const bool recorded = has_room(2);
  const Nanos start = now();
  if (begins_unit) {
    unit_start_ = start;
    unit_engine_ = engine;
  }
  const std::uint64_t push = word_of(label, domain, ThreadEvent::push);
  stack_[depth_++] = {start, total, token,
                      recorded ? word_of(label, domain, ThreadEvent::pop) : push};
  if (recorded) ring_.push_as(Words{start, push});
}

void ThreadState::push_unusual(Domain domain, Label label) noexcept {
  Nesting& nesting = nesting_[domain];
  if (depth_ < channel::most_depth && nesting.skipped == 0) return open(domain, label, domain);
  ++nesting.skipped;
  count(Loss::spans_too_deep);
}

ThreadState::Token ThreadState::begin(Label label, const void* engine) noexcept {
  if (depth_ == channel::most_depth) {
    count(Loss::spans_too_deep);
    return 0;
  }
  open(channel::default_domain, label, ++last_token_, engine);
  return last_token_;
}

void ThreadState::end(Token token) noexcept { end_at(token, now()); }

void ThreadState::abandon_open_ranges() noexcept {
  for (; depth_ > 0; --depth_) {
    const Open& range = stack_[depth_ - 1];
    if (range.is_recorded()) {
      ring_.push({now(), 0, range.label(), range.domain(), ThreadEvent::abandon});
      count_for_program(Loss::unfinished_spans);
    } else {
      count(Loss::unfinished_spans);
    }
  }
  nesting_ = {};
  abandoned_up_to_ = last_token_;
  free_ranges_.running = 0;
}

// Each domain nests on its own, and spans end in any order, so a range may lie below others.
bool ThreadState::close_innermost(Token token, Nanos end) noexcept {
  Open* top = stack_.data() + depth_;
  Open* above = top;
  while (above != stack_.data() && above[-1].token != token) --above;
  if (above == stack_.data()) return false;
  const Open& range = above[-1];
  const auto left_open = std::count_if(above, top, [&](const Open& each) {
    return each.is_recorded() && each.domain() == range.domain();
  });
  close(range, end, static_cast<std::uint32_t>(left_open));
  std::copy(above, top, above - 1);
  --depth_;
  return true;
}

int ThreadState::pop_unusual(Domain domain, Nanos end) noexcept {
  Nesting& nesting = nesting_[domain];
  if (nesting.depth == 0) {
    if (!missed_pushes_) count(Loss::unbalanced_spans);
    return -1;
  }
  if (nesting.skipped > 0) {
    --nesting.skipped;
  } else {
    close_innermost(domain, end);
  }
  return static_cast<int>(--nesting.depth);
}

void ThreadState::end_at(Token token, Nanos end) noexcept {
  if (token >> serial_bits != number_) return pass_on_end(token, end);
  if (token > abandoned_up_to_ && !close_innermost(token, end)) count(Loss::unbalanced_spans);
}

bool ThreadState::write(std::span<const channel::ThreadRecord> records) noexcept {
  if (!has_room(records.size())) return false;
  for (const channel::ThreadRecord& record : records) ring_.push(record);
  return true;
}

bool ThreadState::write_end(std::span<const channel::ThreadRecord> records) noexcept {
  if (!ring_.has_room(depth_ + records.size())) return write(records);
  for (const channel::ThreadRecord& record : records) ring_.push(record);
  return true;
}

// Of more ranges than a cell holds, it leaves out those in the middle.
void ThreadState::credit_open_ranges(std::uint32_t kernel, Nanos time) noexcept {
  constexpr std::size_t most = channel::PathCell::most_ranges;
  std::array<Label, most + most_task_ranges> ranges;
  std::size_t count = 0;
  for (std::uint32_t at = 0; at < depth_; ++at) {
    ranges[count < most ? count++ : most - 1] = stack_[at].label();
  }
  if (free_ranges_.running != 0) count += list_running(free_ranges_, ranges.data() + count);
  if (count > most) ranges[most - 1] = ranges[count - 1];
  if (count > 0) cells_.credit(kernel, {ranges.data(), std::min(count, most)}, time);
}

}  // namespace wattline::probe
