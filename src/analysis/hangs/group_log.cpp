#include "analysis/hangs/group_log.h"

#include <algorithm>
#include <ranges>

namespace wattline::hangs {
namespace {

// A host stops running ahead when its queue of about a thousand launches is full.
constexpr std::size_t most_entries = 512;
constexpr std::size_t most_kernels_shown = 16;

}  // namespace

void GroupLog::declare(const GroupMembers& members) {
  size_ = members.size;
  ranks_ = members.ranks;
}

void GroupLog::enter(const CollectiveEvent& event) {
  auto place = std::ranges::lower_bound(entries_, event.sequence, {}, &Entry::sequence);
  if (place != entries_.end() && place->entered == event.time &&
      place->sequence == event.sequence) {
    return;
  }
  // Records of two threads can come out of order. A lower number at a later time is a new count.
  if (place != entries_.end() && event.time > entries_.back().entered) {
    entries_.clear();
    place = entries_.end();
  }
  if (place != entries_.begin() && std::prev(place)->phase == CollectivePhase::enqueued) {
    pace_.add_pause(event.time - std::prev(place)->entered);
  }
  pace_.count_meeting();
  entries_.insert(place, {event.thread, event.operation, event.sequence, event.time});
  if (entries_.size() > most_entries) entries_.pop_front();
}

void GroupLog::leave(const CollectiveEvent& event) {
  auto entry = std::ranges::lower_bound(entries_, event.sequence, {}, &Entry::sequence);
  if (entry == entries_.end() || entry->sequence != event.sequence) {
    // Its entry was dropped, or came before the recording.
    enter(event);
    entry = std::ranges::lower_bound(entries_, event.sequence, {}, &Entry::sequence);
    if (entry == entries_.end() || entry->sequence != event.sequence) return;
  }
  entry->phase = event.phase;
  entry->left = std::max(event.time, entry->entered);
  if (event.phase == CollectivePhase::completed) pace_.add_pause(entry->left - entry->entered);
}

void GroupLog::add_launch(TrackId thread, const Call& launch) {
  const auto later = std::ranges::upper_bound(entries_, launch.start, {}, &Entry::entered);
  if (later == entries_.begin()) return;
  Entry& entry = *std::prev(later);
  if (entry.thread != thread || (entry.left != 0 && entry.left < launch.start)) return;
  if (entry.first_launch == 0) entry.first_launch = launch.correlation;
  entry.first_launch = std::min(entry.first_launch, launch.correlation);
  entry.last_launch = std::max(entry.last_launch, launch.correlation);
}

void GroupLog::add_kernel(const Kernel& kernel) {
  kernels_.insert(std::ranges::upper_bound(kernels_, kernel.start, {}, &Kernel::start), kernel);
  if (kernels_.size() > most_entries) kernels_.pop_front();
}

const GroupLog::Kernel* GroupLog::kernel_of(const Entry& entry, bool is_of_group) const {
  for (const Kernel& kernel : std::views::reverse(kernels_)) {
    if ((is_of_group && kernel.sequence == entry.sequence) ||
        (entry.first_launch != 0 && kernel.correlation >= entry.first_launch &&
         kernel.correlation <= entry.last_launch)) {
      return &kernel;
    }
  }
  return nullptr;
}

GroupProgress GroupLog::progress(const Names& names, const GroupLog* unplaced,
                                 std::size_t most_parts) const {
  GroupProgress progress{.size = size_,
                         .ranks = ranks_,
                         .entered = pace_.meetings(),
                         .longest_pause_ns = pace_.longest_pause()};
  std::size_t done = 0;
  for (const Entry& entry : std::views::reverse(entries_)) {
    if (progress.parts.size() == most_parts || done == most_kernels_shown) break;
    const Kernel* kernel = kernel_of(entry, true);
    if (!kernel && unplaced) kernel = unplaced->kernel_of(entry, false);
    progress.parts.push_back({names.shared(entry.operation), entry.sequence, entry.phase,
                              entry.first_launch != 0 && !kernel, entry.entered, entry.left,
                              kernel ? kernel->start : 0, kernel ? kernel->end : 0});
    if (kernel || entry.phase == CollectivePhase::completed) ++done;
  }
  std::ranges::reverse(progress.parts);
  return progress;
}

std::vector<NamedInterval> GroupLog::kernels(const Names& names) const {
  std::vector<NamedInterval> newest;
  for (std::size_t at = kernels_.size() - std::min(kernels_.size(), most_kernels_shown);
       at < kernels_.size(); ++at) {
    newest.push_back({names.shared(kernels_[at].name), kernels_[at].start, kernels_[at].end});
  }
  return newest;
}

}  // namespace wattline::hangs
