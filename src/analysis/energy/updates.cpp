#include "analysis/energy/updates.h"

#include "analysis/energy/grid.h"

namespace wattline::energy {
namespace {

// Clocks drift, so a grid holds only for so many updates.
constexpr Nanos updates_per_grid = 400;
constexpr Nanos slowest_period = 1'200 * millisecond;

bool changed_at(std::span<const Poll> polls, std::size_t at) {
  return polls[at].value != polls[at - 1].value;
}

// A first guess at the period, from how often the value stays as it was.
struct Rhythm {
  Nanos period = 0;
  bool is_oversampled = false;  // Several polls fall between two updates.
};

// Of polls that are `d` apart, a share of `1 - d / period` sees no change.
Nanos period_by_unchanged_polls(std::span<const Poll> polls) {
  std::vector<Nanos> gaps;
  double unchanged = 0;
  for (std::size_t at = 1, run = 0; at < polls.size(); ++at) {
    run = changed_at(polls, at) ? 0 : run + 1;
    if (run > 2) continue;  // A value that holds for long is a steady load.
    gaps.push_back(polls[at].time - polls[at - 1].time);
    unchanged += run > 0 ? 1 : 0;
  }
  if (unchanged == 0) return 0;
  Period range{1, 2 * slowest_period};
  while (range.length() > 10 * microsecond) {
    const Nanos period = range.from + range.length() / 2;
    double expected = 0;
    for (const Nanos gap : gaps) expected += std::max(1 - ratio(gap, period), 0.0);
    (expected < unchanged ? range.from : range.to) = period;
  }
  return range.to;
}

Rhythm guess_rhythm(std::span<const Poll> polls, MeterKind kind) {
  std::vector<Nanos> between;
  Nanos last_change = 0;
  for (std::size_t at = 1; at < polls.size(); ++at) {
    if (!changed_at(polls, at)) continue;
    if (last_change != 0) between.push_back(polls[at].time - last_change);
    last_change = polls[at].time;
  }
  if (between.size() < 4) return {};
  const Nanos usual = median(between);
  if (2 * usual < 5 * spacing(polls)) {
    // A few polls may all see a change by chance.
    const bool is_short = kind == MeterKind::counter && polls.size() < 100;
    const Nanos period = period_by_unchanged_polls(polls);
    return {period == 0 && is_short ? spacing(polls) : period, false};
  }
  const std::size_t all = between.size();
  std::erase_if(between, [&](Nanos gap) { return std::abs(gap - usual) > usual / 2; });
  if (10 * between.size() < 6 * all) return {};
  Nanos sum = 0;
  for (const Nanos gap : between) sum += gap;
  return {sum / static_cast<Nanos>(between.size()), true};
}

std::optional<Grid> find_grid(std::span<const Poll> polls, MeterKind kind, Rhythm rhythm,
                              Nanos known_period) {
  // Polls in far-apart bursts fit millions of grids equally well.
  if (polls.back().time - polls.front().time > 2 * updates_per_grid * rhythm.period) {
    return std::nullopt;
  }
  std::size_t clues = 0;
  for (std::size_t at = 1; at < polls.size(); ++at) {
    // Two polls in quick succession, as at the end of a run, agree on any grid.
    const bool is_apart = polls[at].time - polls[at - 1].time > rhythm.period / 10;
    clues += (changed_at(polls, at) ? rhythm.is_oversampled : !rhythm.is_oversampled && is_apart)
                 ? 1
                 : 0;
  }
  // A gauge can repeat a value by chance, and some grid fits any one or two such polls.
  const bool is_counter = kind == MeterKind::counter;
  if (clues < 3 && !is_counter) return std::nullopt;
  Grid::Search search{known_period, 0.002, !rhythm.is_oversampled, clues / 8, is_counter};
  if (known_period != 0) {
    if (std::optional<Grid> grid = Grid::find(polls, search)) return grid;
  }
  search.period = rhythm.period;
  search.tolerance = rhythm.is_oversampled ? 0.03 : polls.size() < 100 ? 0.5 : 0.2;
  search.most_misses = clues / 3;
  std::optional<Grid> grid = Grid::find(polls, search);
  return grid && (clues > 0 || grid->steadies(polls)) ? grid : std::nullopt;
}

// A grid that keeps step with the polls cannot say which side of them its updates fall.
bool dates_most_changes(const Grid& grid, std::span<const Poll> polls) {
  int balance = 0;
  for (std::size_t at = 1; at < polls.size(); ++at) {
    if (changed_at(polls, at))
      balance += grid.update_in({polls[at - 1].time, polls[at].time}) ? 1 : -2;
  }
  return balance >= 0;
}

// Adds the updates that `polls` saw after their first.
void add_updates(std::span<const Poll> polls, MeterKind kind, const std::optional<Grid>& grid,
                 Updates& updates) {
  std::vector<Poll>& values = updates.values;
  for (std::size_t at = 1; at < polls.size(); ++at) {
    const Period pair{polls[at - 1].time, polls[at].time};
    std::optional<Nanos> time;
    if (changed_at(polls, at)) {
      time = grid ? grid->update_in(pair) : pair.to - std::min(pair.length(), updates.period) / 2;
    } else if (kind == MeterKind::gauge && !values.empty() &&
               pair.to - values.back().time >= updates.period * 3 / 2) {
      time = std::max(values.back().time + updates.period, pair.to - updates.period);
    }
    if (time && (values.empty() || *time > values.back().time)) {
      values.push_back({*time, polls[at].value});
    }
  }
}

Updates as_polled(std::span<const Poll> polls, MeterKind kind) {
  Updates updates;
  for (std::size_t at = 0; at < polls.size(); ++at) {
    if (kind == MeterKind::gauge || at == 0 || changed_at(polls, at)) {
      updates.values.push_back(polls[at]);
    }
  }
  return updates;
}

Updates find_updates(std::span<const Poll> polls, MeterKind kind, Nanos known_period) {
  const Rhythm rhythm = guess_rhythm(polls, kind);
  if (rhythm.period == 0 || rhythm.period > slowest_period) return as_polled(polls, kind);
  Updates updates{.period = rhythm.period};
  const Nanos length = polls.back().time - polls.front().time;
  const auto blocks = std::min(
      static_cast<std::size_t>(length / (updates_per_grid * rhythm.period)) + 1, polls.size() / 4);
  bool found_grid = false;
  for (std::size_t block = 0; block < blocks; ++block) {
    const std::size_t first = block * (polls.size() - 1) / blocks;
    const auto part = polls.subspan(first, (block + 1) * (polls.size() - 1) / blocks - first + 1);
    std::optional<Grid> grid = find_grid(part, kind, rhythm, known_period);
    if (grid && !dates_most_changes(*grid, part)) grid.reset();
    if (grid) updates.period = known_period = grid->period();
    found_grid = found_grid || grid.has_value();
    add_updates(part, kind, grid, updates);
  }
  const bool is_regular = (found_grid || rhythm.is_oversampled) && updates.values.size() >= 2;
  return is_regular ? updates : as_polled(polls, kind);
}

}  // namespace

Nanos spacing(std::span<const Poll> polls) {
  std::vector<Nanos> gaps;
  for (std::size_t at = 1; at < std::min<std::size_t>(polls.size(), 1'000); ++at) {
    gaps.push_back(polls[at].time - polls[at - 1].time);
  }
  return median(std::move(gaps));
}

Updates UpdateFinder::find(std::span<const Poll> polls, MeterKind kind, bool is_needed) {
  if (to_skip_ > 0 && !is_needed) {
    --to_skip_;
    return as_polled(polls, kind);
  }
  Updates updates = find_updates(polls, kind, period_);
  ++sought_;
  if (updates.period != 0) {
    period_ = updates.period;
    ++found_;
  }
  failures_ = updates.period != 0 ? 0 : failures_ + 1;
  to_skip_ = failures_ * failures_;
  return updates;
}

}  // namespace wattline::energy
