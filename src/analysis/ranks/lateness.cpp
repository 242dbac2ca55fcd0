#include "analysis/ranks/lateness.h"

#include <array>
#include <functional>
#include <numeric>
#include <optional>
#include <utility>

#include "analysis/ranks/numbers.h"

namespace wattline::analysis::ranks {
namespace {

using Shares = std::vector<double>;  // By block, of a usual block's time. NaN where absent.

constexpr std::size_t fewest_late_blocks = 5;
constexpr std::size_t fewest_plain_turns = 3;
constexpr double least_share_of_stretch = 0.03;
constexpr double share_to_be_seen = 0.05;
constexpr double share_of_suspicion = 0.04;
constexpr double chance_of_suspicion = 0.05;  // For a whole group.
// Of a threshold. Where few of a block's collectives hold all of the noise, a higher one tells
// more.
constexpr std::array multiples{1.0, 4.0, 16.0, 64.0};

double mean_of(const std::vector<double>& values) {
  return values.empty() ? 0 : std::reduce(values.begin(), values.end()) / double(values.size());
}

// Of each value with the next.
std::optional<double> correlation_of(const std::vector<double>& untamed) {
  const std::vector<double> values = tamed(untamed, 2);
  const double mean = mean_of(values);
  double products = 0;
  double squares = 0;
  for (std::size_t at = 0; at < values.size(); ++at) {
    squares += (values[at] - mean) * (values[at] - mean);
    if (at > 0) products += (values[at] - mean) * (values[at - 1] - mean);
  }
  return squares > 0 ? std::optional(products / squares) : std::nullopt;
}

std::vector<double> changes_of(std::vector<double> values) {
  std::adjacent_difference(values.begin(), values.end(), values.begin());
  if (!values.empty()) values.erase(values.begin());
  return values;
}

// Whether the median rank's noise lasts from one block into the next. A straggler that comes and
// goes makes the values look so too, but not their changes, which in plain noise correlate by -1/2.
bool has_lasting_noise(const Blocks& blocks) {
  std::vector<double> by_values;
  std::vector<double> by_changes;
  for (const std::vector<double>& own : blocks.own_ns) {
    by_values.push_back(correlation_of(known_of(own)).value_or(0));
    by_changes.push_back(1 + 2 * correlation_of(changes_of(known_of(own))).value_or(-0.5));
  }
  const double correlation = median_of(by_values);
  return correlation > 0.15 + 1 / std::sqrt(double(blocks.time_ns.size())) &&
         median_of(by_changes) > correlation / 2;
}

void join_neighbours(Blocks& blocks) {
  const auto halve = [](auto& values, auto join) {
    for (std::size_t at = 0; at < values.size(); at += 2) {
      values[at / 2] = at + 1 < values.size() ? join(values[at], values[at + 1]) : values[at];
    }
    values.resize((values.size() + 1) / 2);
  };
  halve(blocks.first_rows, [](std::size_t first, std::size_t /*next*/) { return first; });
  halve(blocks.time_ns, std::plus{});
  for (std::vector<double>& own : blocks.own_ns) halve(own, std::plus{});
}

// Some five or more blocks above `threshold`, with all between them, are late by enough.
bool has_costly_stretch(const Shares& shares, double threshold) {
  const Shares bounded = tamed(shares, fewest_late_blocks - 1);
  std::vector<std::size_t> late;
  std::vector<double> sums{0};
  for (std::size_t at = 0; at < shares.size(); ++at) {
    if (shares[at] > threshold) late.push_back(at);
    sums.push_back(sums.back() + (std::isnan(bounded[at]) ? 0 : bounded[at]));
  }
  for (std::size_t first = 0; first < late.size(); ++first) {
    for (std::size_t last = first + fewest_late_blocks - 1; last < late.size(); ++last) {
      const double spacing = double(late[last] - late[first]) / double(last - first);
      const double length = double(late[last] - late[first]) + spacing;
      if (sums[late[last] + 1] - sums[late[first]] >= least_share_of_stretch * length) return true;
    }
  }
  return false;
}

// The likeliest run of late and timely blocks, where each change must pay for itself.
std::vector<bool> late_blocks(const Shares& shares, double level, double noise) {
  constexpr double cost_of_change = 4;
  noise = std::max(noise, level / 6);
  std::array<double, 2> costs{};
  std::vector<std::array<bool, 2>> came_from_late;
  for (const double share : shares) {
    const bool stays_timely = costs[0] <= costs[1] + cost_of_change;
    const bool stays_late = costs[1] <= costs[0] + cost_of_change;
    came_from_late.push_back({!stays_timely, stays_late});
    costs = {stays_timely ? costs[0] : costs[1] + cost_of_change,
             stays_late ? costs[1] : costs[0] + cost_of_change};
    if (std::isnan(share)) continue;
    const double seen = std::clamp(share, 0.0, level);
    costs[0] += std::pow(seen / noise, 2) / 2;
    costs[1] += std::pow((seen - level) / noise, 2) / 2;
  }
  std::vector<bool> is_late(shares.size());
  bool state = costs[1] < costs[0];
  for (std::size_t at = shares.size(); at-- > 0;) {
    is_late[at] = state && !std::isnan(shares[at]);
    state = came_from_late[at][state];
  }
  return is_late;
}

// How much the ranks differ for good. Where a quarter or more stand apart, as a host's do, the gap
// is no part of that.
double lasting_spread(std::vector<double> means) {
  double spread = spread_of(means);
  std::ranges::sort(means);
  const std::size_t quarter = (means.size() + 3) / 4;
  for (std::size_t cut = quarter; cut + quarter <= means.size(); ++cut) {
    if (means[cut] - means[cut - 1] < least_share_of_stretch) continue;
    const double width = std::max(means[cut - 1] - means.front(), means.back() - means[cut]);
    if (means[cut] - means[cut - 1] > 3 * width) spread = std::min(spread, width / 2);
  }
  return spread;
}

class Jury {
 public:
  explicit Jury(const Blocks& blocks) {
    // A pause, such as for a checkpoint, is not what a delay should be measured against.
    const double usual_ns = mean_of(tamed(blocks.time_ns, 2 + blocks.time_ns.size() / 50));
    std::vector<double> noises;
    for (Shares shares : blocks.own_ns) {
      for (double& share : shares) share /= std::max(usual_ns, 1.0);
      means_.push_back(mean_of(known_of(tamed(shares, 2))));
      noises.push_back(spread_of(changes_of(known_of(shares))) / std::sqrt(2.0));
      shares_.push_back(std::move(shares));
    }
    noise_ = median_of(noises);
    usual_mean_ = means_.size() > 2 ? median_of(means_) : 0;
    // Devices differ a little for good, and the slowest of many is no straggler for that.
    least_mean_ = std::max(least_late_share, means_.size() >= 8 ? 4 * lasting_spread(means_) : 0);
  }

  [[nodiscard]] bool is_too_noisy() const {
    const double error = noise_ / std::sqrt(static_cast<double>(shares_.front().size()));
    return std::max(4 * error, least_mean_) > share_to_be_seen;
  }

  [[nodiscard]] bool is_early(std::size_t column) const {
    return means_[column] - usual_mean_ < -std::max(least_mean_, share_to_be_seen / 2);
  }

  void judge(std::size_t column, double chance, Lateness& found) const {
    const Shares& shares = shares_[column];
    const std::vector<double> known = known_of(shares);
    const bool is_late_overall = means_[column] - usual_mean_ >= least_mean_;
    const double usual = std::min(median_of(known), least_mean_);
    const double lowest =
        is_late_overall ? means_[column] / 2 : std::max(least_mean_, usual + 3 * noise_);
    // Counting can prove little of a few blocks, but then their size does.
    const bool is_plain = is_late_overall && known.size() >= 8 &&
                          std::ranges::min(known) > std::max(least_mean_, 4 * noise_);
    double least_chance = 1;
    for (const double multiple : multiples) {
      const double threshold = lowest * multiple;
      std::vector<double> above = known;
      std::erase_if(above, [&](double it) { return it <= threshold; });
      if (above.size() < fewest_late_blocks) break;
      if (!is_late_overall && !has_costly_stretch(shares, threshold)) continue;
      least_chance = std::min({least_chance, chance_of(column, threshold, above.size()),
                               chance_of_run(column, std::max(threshold, 6 * noise_))});
      if (!is_plain && least_chance > chance / (2 * multiples.size())) continue;
      LateRank late{column, late_blocks(shares, level_of(above, column), noise_)};
      if (std::ranges::count(late.is_late, true) < std::ptrdiff_t{fewest_late_blocks}) {
        for (std::size_t at = 0; at < shares.size(); ++at)
          late.is_late[at] = shares[at] > threshold;
      }
      return found.ranks.push_back(std::move(late));
    }
    if (least_chance < chance_of_suspicion / double(shares_.size()) ||
        (!is_too_noisy() && means_[column] - usual_mean_ > least_share_of_stretch)) {
      found.suspects.push_back(column);
    }
  }

  // In every block by more than chance makes any other rank. Of two, each mirrors the other, so
  // there it is by more than its own delays differ.
  [[nodiscard]] bool is_plainly_late(std::size_t column) const {
    const std::vector<double> known = known_of(shares_[column]);
    if (known.size() < fewest_plain_turns) return false;
    const auto [least, most] = std::ranges::minmax(known);
    double by_chance = shares_.size() == 2 ? most - least : noise_;
    for (const Shares& shares : shares_) {
      const std::vector<double> others = known_of(shares);
      if (others.empty() || std::ranges::min(others) > least_share_of_stretch) continue;
      by_chance = std::max(by_chance, std::ranges::max(others) - usual_mean_);
    }
    return least - usual_mean_ > std::max({least_share_of_stretch, least_mean_, 4 * by_chance});
  }

 private:
  // How late it is while it is late. Noise alone lifts the blocks above a threshold by this much.
  [[nodiscard]] double level_of(const std::vector<double>& above, std::size_t column) const {
    const double level = median_of(above);
    return level - means_[column] < noise_ ? means_[column] : level;
  }

  // Of the members that are present in a block.
  [[nodiscard]] double share_above(std::size_t block, double threshold) const {
    double present = 0;
    double above = 0;
    for (const Shares& other : shares_) {
      present += !std::isnan(other[block]);
      above += other[block] > threshold;
    }
    return above / present;
  }

  // A bound on the chance of its longest run above `threshold`, for ranks that take turns.
  [[nodiscard]] double chance_of_run(std::size_t column, double threshold) const {
    double least = 1;
    double run = 1;
    for (std::size_t block = 0; block < shares_[column].size(); ++block) {
      run = shares_[column][block] > threshold ? run * share_above(block, threshold) : 1;
      least = std::min(least, run);
    }
    return least * double(shares_[column].size());
  }

  // That a rank is above `threshold` in `count` blocks or more, if in each block any member could
  // as well have been the late one. It is exact, whatever the noise is like.
  [[nodiscard]] double chance_of(std::size_t column, double threshold, std::size_t count) const {
    std::vector<double> chances(count + 1);  // Of each count so far. The last includes all above.
    chances[0] = 1;
    for (std::size_t block = 0; block < shares_[column].size(); ++block) {
      if (std::isnan(shares_[column][block])) continue;
      const double share = share_above(block, threshold);
      for (std::size_t so_far = count; so_far-- > 0;) {
        const double moved = chances[so_far] * share;
        chances[so_far + 1] += moved;
        chances[so_far] -= moved;
      }
    }
    return chances.back();
  }

  std::vector<Shares> shares_;
  std::vector<double> means_;
  double noise_;
  double usual_mean_;
  double least_mean_;
};

}  // namespace

Lateness find_late_ranks(Blocks& blocks, double chance) {
  // Two ranks have one series between them, which is too little to tell.
  while (blocks.own_ns.size() > 2 && blocks.time_ns.size() >= 4 * fewest_late_blocks &&
         has_lasting_noise(blocks)) {
    join_neighbours(blocks);
  }
  const Jury jury(blocks);
  Lateness found{.is_too_noisy = jury.is_too_noisy()};
  for (std::size_t column = 0; column < blocks.own_ns.size(); ++column) {
    jury.judge(column, chance, found);
    if (jury.is_early(column)) found.early.push_back(column);
  }
  if (4 * found.early.size() < blocks.own_ns.size()) found.early.clear();
  return found;
}

Lateness find_late_ranks(Blocks& turns, Blocks pieces, double chance) {
  const Lateness by_turns = find_late_ranks(turns, chance / 2);
  Lateness found = find_late_ranks(pieces, chance / 2);
  found.suspects.insert(found.suspects.end(), by_turns.suspects.begin(), by_turns.suspects.end());
  const std::vector<LateRank> by_pieces = std::exchange(found.ranks, by_turns.ranks);
  const Jury jury(turns);
  for (std::size_t column = 0; column < turns.own_ns.size(); ++column) {
    if (std::ranges::count(found.ranks, column, &LateRank::column) > 0) continue;
    std::vector<bool> is_late(turns.first_rows.size(), jury.is_plainly_late(column));
    const auto late = std::ranges::find(by_pieces, column, &LateRank::column);
    for (std::size_t at = 0; late != by_pieces.end() && at < late->is_late.size(); ++at) {
      const auto next = std::ranges::upper_bound(turns.first_rows, pieces.first_rows[at]);
      if (late->is_late[at]) is_late[next - turns.first_rows.begin() - 1] = true;
    }
    for (std::size_t turn = 0; turn < is_late.size(); ++turn) {
      is_late[turn] = is_late[turn] && turns.own_ns[column][turn] > 0;
    }
    if (std::ranges::count(is_late, true) > 0) found.ranks.push_back({column, std::move(is_late)});
  }
  return found;
}

std::vector<std::size_t> costly_columns(const Blocks& blocks) {
  const double least_ns = share_of_suspicion * mean_of(blocks.time_ns);
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < blocks.own_ns.size(); ++column) {
    if (mean_of(known_of(blocks.own_ns[column])) > least_ns) columns.push_back(column);
  }
  return columns;
}

}  // namespace wattline::analysis::ranks
