#include "analysis/energy/holes.h"

namespace wattline::energy {
namespace {

constexpr int steps_each_side = 8;

bool lost_count(std::span<const Poll> polls, std::ptrdiff_t before) {
  std::vector<Nanos> lengths;
  std::vector<double> rises;
  for (const std::ptrdiff_t away : {-1, 1}) {
    std::ptrdiff_t last = away < 0 ? before : before + 1;
    int steps = 0;
    for (auto at = last; at >= 0 && at < std::ssize(polls) && steps < steps_each_side; at += away) {
      if (polls[at].value == polls[last].value) continue;
      lengths.push_back(std::abs(polls[at].time - polls[last].time));
      rises.push_back(std::abs(polls[at].value - polls[last].value));
      last = at;
      ++steps;
    }
  }
  const Nanos gap = polls[before + 1].time - polls[before].time;
  const Nanos usual = median(std::move(lengths));
  if (usual == 0 || !is_pause(gap, usual)) return false;
  // Midway between one step, and as many as would fit in the gap.
  const double least = median(std::move(rises)) * std::sqrt(ratio(gap, usual));
  return polls[before + 1].value - polls[before].value < least;
}

}  // namespace

bool is_hole_after(const Poll& before, std::span<const Poll> polls, MeterKind kind, Nanos spacing) {
  const std::ptrdiff_t at = &before - polls.data();
  return is_pause(polls[at + 1].time - before.time, spacing) &&
         (kind == MeterKind::gauge || lost_count(polls, at));
}

std::vector<Sample> samples_of(const LoggedDevice& logged, SensorUse use) {
  const std::vector<Poll>& changes = logged[use];
  if (changes.empty()) return {};
  const std::vector<Poll>& rows =
      logged[logged[SensorUse::power].size() < 2 ? SensorUse::energy : SensorUse::power];
  const Nanos usual = spacing(rows);
  const auto unknown_after = [&](Nanos time) {
    return Sample{no_track, time + usual, 0, Unavailable::no_answer};
  };
  std::vector<Sample> samples;
  for (std::size_t at = 1; at < rows.size() && rows[at].time <= changes.back().time; ++at) {
    if (!is_hole_after(rows[at - 1], rows, MeterKind::gauge, usual)) continue;
    const auto next = std::ranges::upper_bound(changes, rows[at].time, {}, &Poll::time);
    if (next == changes.begin()) continue;
    samples.push_back(unknown_after(rows[at - 1].time));
    samples.push_back({no_track, rows[at].time, std::prev(next)->value});
  }
  for (const Poll& change : changes) samples.push_back({no_track, change.time, change.value});
  samples.push_back(unknown_after(changes.back().time));
  std::ranges::stable_sort(samples, {}, &Sample::time);
  return samples;
}

}  // namespace wattline::energy
