#include "formats/pytorch/sorter.h"

#include <unistd.h>

#include <algorithm>
#include <queue>
#include <utility>

#include "model/error.h"

namespace wattline::pytorch {
namespace {

bool comes_before(const Event& left, const Event& right) {
  if (left.start != right.start) return left.start < right.start;
  const bool are_spans = std::max(left.type, right.type) <= EventType::operation;
  if (are_spans && left.duration != right.duration) return left.duration > right.duration;
  return left.type < right.type;
}

[[noreturn]] void fail() {
  const std::string cause = describe_errno();
  throw Error("it is too large to sort in memory, and " + temporary_folder() +
              " cannot take the rest: " + cause + ". Set TMPDIR to a folder with room");
}

// Reads one sorted run back.
class Run {
 public:
  Run(int file, std::size_t first, std::size_t end) : file_(file), next_(first), end_(end) {
    fill();
  }

  [[nodiscard]] const Event& front() const { return buffer_[at_]; }

  // False at the end.
  bool advance() {
    if (++at_ < buffer_.size()) return true;
    fill();
    return !buffer_.empty();
  }

 private:
  void fill() {
    buffer_.resize(std::min<std::size_t>(end_ - next_, 1'024));
    const auto bytes = static_cast<ssize_t>(buffer_.size() * sizeof(Event));
    if (pread(file_, buffer_.data(), bytes, static_cast<off_t>(next_ * sizeof(Event))) != bytes) {
      fail();
    }
    next_ += buffer_.size();
    at_ = 0;
  }

  int file_;
  std::size_t next_;
  std::size_t end_;
  std::vector<Event> buffer_;
  std::size_t at_ = 0;
};

}  // namespace

Sorter::Sorter(std::size_t events_in_memory) : capacity_(events_in_memory) {
  // Only the pages that are used cost anything, and the allocator can reuse a block of this size.
  events_.reserve(std::min<std::size_t>(capacity_, 1 << 18));
}

void Sorter::add(std::span<const Event> events) {
  while (!events.empty()) {
    if (events_.size() == capacity_) spill();
    const auto part = events.first(std::min(events.size(), capacity_ - events_.size()));
    if (events_.size() + part.size() > events_.capacity()) events_.reserve(capacity_);
    events_.insert(events_.end(), part.begin(), part.end());
    events = events.subspan(part.size());
  }
}

std::vector<Sorter::Key> Sorter::sorted_keys() {
  std::vector<Key> keys;
  keys.reserve(events_.size());
  for (const Event& event : events_) keys.push_back({event.start, keys.size()});
  std::ranges::stable_sort(keys, [&](const Key& left, const Key& right) {
    return left.start != right.start ? left.start < right.start
                                     : comes_before(events_[left.index], events_[right.index]);
  });
  return keys;
}

void Sorter::spill() {
  if (!file_) file_ = make_temporary_file();
  if (!file_) fail();
  for (const Key& key : sorted_keys()) {
    if (fwrite_unlocked(&events_[key.index], sizeof(Event), 1, file_.get()) != 1) fail();
  }
  if (std::fflush(file_.get()) != 0) fail();
  run_ends_.push_back((run_ends_.empty() ? 0 : run_ends_.back()) + events_.size());
  events_.clear();
}

void Sorter::replay(const std::function<void(const Event&)>& take) {
  if (!file_) {
    for (const Key& key : sorted_keys()) take(events_[key.index]);
    return;
  }
  spill();
  events_.shrink_to_fit();
  merge_runs(take);
}

void Sorter::merge_runs(const std::function<void(const Event&)>& take) {
  std::vector<Run> runs;
  const auto comes_later = [&](std::size_t left, std::size_t right) {
    return left < right ? comes_before(runs[right].front(), runs[left].front())
                        : !comes_before(runs[left].front(), runs[right].front());
  };
  std::priority_queue<std::size_t, std::vector<std::size_t>, decltype(comes_later)> order(
      comes_later);
  std::size_t first = 0;
  for (const std::size_t end : run_ends_) {
    runs.emplace_back(fileno(file_.get()), std::exchange(first, end), end);
    order.push(runs.size() - 1);
  }
  while (!order.empty()) {
    const std::size_t run = order.top();
    order.pop();
    take(runs[run].front());
    if (runs[run].advance()) order.push(run);
  }
}

}  // namespace wattline::pytorch
