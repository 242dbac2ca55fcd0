#include "analysis/launch_labels.h"

#include <algorithm>
#include <utility>

#include "model/nccl_group.h"

namespace wattline::analysis {
namespace {

constexpr std::size_t most_entered = 65'536;
// A framework may copy the buffers first, and NCCL launches only at the end of a group of calls.
constexpr std::uint8_t launches_for_collective = 4;

}  // namespace

void LaunchLabels::enter(const CollectiveEvent& event) {
  Thread& thread = threads_[tracks_.thread_of(event.thread)];
  thread.entered.push_back({event.time, {event.group, event.sequence, event.operation}});
  if (!names_[event.group].starts_with(nccl_group_prefix))
    thread.outer = thread.entered.back().label;
  if (++held_ <= most_entered) return;
  for (auto& [track, each] : threads_) {
    const std::size_t old = (each.entered.size() + 1) / 2;
    each.entered.erase(each.entered.begin(), each.entered.begin() + std::ptrdiff_t(old));
    each.forgotten += old;
    held_ -= old;
  }
}

void LaunchLabels::end(const CollectiveEvent& event) {
  const auto found = threads_.find(tracks_.thread_of(event.thread));
  if (found == threads_.end() || found->second.entered.empty()) return;
  Thread& thread = found->second;
  const Label label{event.group, event.sequence, event.operation};
  if (thread.outer != label) return;
  thread.outer.reset();
  Entered& newest = thread.entered.back();
  if (event.phase != CollectivePhase::enqueued) {
    newest.is_taken |= newest.label == label;
  } else if (label.group != no_name) {
    newest.label = label;
  }
}

void LaunchLabels::add(const Call& call) {
  if (threads_.empty() || call.kind != CallKind::launch || call.correlation == 0) return;
  const auto found = threads_.find(tracks_.thread_of(call.track));
  if (found == threads_.end()) return;
  Thread& thread = found->second;
  const auto later = std::ranges::upper_bound(thread.entered, call.start, {}, &Entered::time);
  if (later == thread.entered.begin()) return;
  const auto newest = std::prev(later);
  if (newest->launches == launches_for_collective) return;
  ++newest->launches;
  if (recent_.size() == most_entered / 2) older_ = std::exchange(recent_, {});
  recent_[pair_key(tracks_.process_of(call.track), call.correlation)] = {
      &thread, thread.forgotten + (newest - thread.entered.begin())};
}

std::optional<LaunchLabels::Label> LaunchLabels::take(TrackId process, Correlation correlation) {
  const Place* place = recent_.find(pair_key(process, correlation));
  if (!place) place = older_.find(pair_key(process, correlation));
  if (!place || place->number < place->thread->forgotten) return std::nullopt;
  Entered& entered = place->thread->entered[place->number - place->thread->forgotten];
  if (std::exchange(entered.is_taken, true)) return std::nullopt;
  return entered.label;
}

}  // namespace wattline::analysis
