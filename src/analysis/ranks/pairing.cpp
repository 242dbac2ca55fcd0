#include "analysis/ranks/pairing.h"

#include <bit>
#include <limits>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "analysis/ranks/members.h"
#include "analysis/ranks/numbers.h"

namespace wattline::analysis::ranks {
namespace {

using Index = std::ptrdiff_t;

constexpr Index fewest_pairs = 8;
constexpr Index widest_search = 2'048;
constexpr double fastest_drift = 200e-6;
constexpr double most_bits = 32;
constexpr Nanos unset_clock_offset = 60 * second;  // One that nothing corrects may be off by this.
constexpr double timer_noise_ns = 2'000;

double mean_interval(const LaneItems& items) {
  double sum = 0;
  double count = 0;
  for (std::size_t at = 1; at < items.size(); ++at) {
    if (items[at].cycle != items[at - 1].cycle) continue;
    sum += static_cast<double>(items[at].start - items[at - 1].start);
    count += 1;
  }
  if (count > 0) return sum / count;
  return static_cast<double>(items.back().start - items.front().start) / double(items.size() - 1);
}

// With `shift`, each of theirs is set beside ours of a later pair.
Pairing measured(const LaneItems& ours, const LaneItems& theirs, std::span<const Pair> pairs,
                 std::size_t shift = 0) {
  const auto offset = [&](std::size_t at) {
    return theirs[pairs[at].theirs].end - ours[pairs[at + shift].ours].end;
  };
  const std::size_t count = pairs.size() - shift;
  std::vector<double> changes;
  for (std::size_t at = 1; at < count; at += count / 256 | 1) {
    changes.push_back(std::abs(static_cast<double>(offset(at) - offset(at - 1))));
  }
  return {{}, offset(count / 2), median_of(std::move(changes))};
}

bool is_numbered(const LaneItems& items) {
  return std::ranges::count(items, 0U, &LaneItem::sequence) <= std::ssize(items) / 10;
}

std::vector<Pair> pairs_by_number(const LaneItems& ours, const LaneItems& theirs) {
  std::vector<std::uint32_t> order(theirs.size());
  std::iota(order.begin(), order.end(), 0);
  const auto number = [&](std::uint32_t at) { return theirs[at].sequence; };
  if (!std::ranges::is_sorted(order, {}, number)) std::ranges::stable_sort(order, {}, number);
  std::vector<Pair> pairs;
  for (std::uint32_t at = 0; at < ours.size(); ++at) {
    const auto same = std::ranges::equal_range(order, ours[at].sequence, {}, number);
    if (ours[at].sequence != 0 && same.size() == 1 &&
        theirs[same.front()].operation == ours[at].operation) {
      pairs.push_back({at, same.front()});
    }
  }
  return pairs;
}

// Under a shift, their collective `at` is our collective `at + shift`.
class OrderSearch {
 public:
  OrderSearch(const LaneItems& ours, const LaneItems& theirs)
      : ours_(ours), theirs_(theirs), interval_ns_(mean_interval(ours)) {}

  // From a probe of that many collectives, at this share of the way through those in common.
  std::vector<Pair> pairs(double place, Index length) {
    place_ = place;
    length_ = length;
    const std::optional<Index> shift = best_shift();
    if (!shift) return {};
    const auto [first, last] = probe(*shift);
    std::vector<Pair> probed;
    for (Index at = first; at < last; ++at) {
      probed.push_back({std::uint32_t(at + *shift), std::uint32_t(at)});
    }
    return followed_from(std::move(probed));
  }

  // From a probe that stays inside the cycle of their collective `centre`.
  std::vector<Pair> pairs_from_cycle(Index centre) {
    const Index by_clocks =
        std::ranges::lower_bound(ours_, theirs_[centre].start, {}, &LaneItem::start) -
        ours_.begin();
    const Index by_order = centre * std::ssize(ours_) / std::ssize(theirs_);
    const auto width = static_cast<Index>(std::clamp(
        static_cast<double>(usual_clock_offset) / (interval_ns_ + 1), 32.0, double{widest_search}));
    std::vector<Pair> best;
    double least = std::numeric_limits<double>::max();
    for (const Index around : {by_clocks, by_order}) {
      for (Index our = around - width; our <= around + width; ++our) {
        std::vector<Pair> run = run_from(our, centre, -1);
        if (run.empty()) continue;
        run = run_from(run[run.size() / 2].ours, run[run.size() / 2].theirs, 1);
        if (run.size() < 2) continue;
        // A short run fits by chance more easily.
        const double tried = (bits_of(run, offset_of(run[0].ours, run[0].theirs)) +
                              bits_of_starts(run[0]) + most_bits / 2) /
                             static_cast<double>(run.size() - 1);
        if (tried < least) std::tie(best, least) = std::pair(std::move(run), tried);
      }
    }
    return best.empty() ? best : followed_from(std::move(best));
  }

  // By how many bits, in all, the ends of these pairs agree better than any two would.
  [[nodiscard]] double agreement(const std::vector<Pair>& pairs) const {
    if (pairs.empty()) return 0;
    const double by_chance = std::log2(interval_ns_ / microsecond + 1) + 1;
    return by_chance * static_cast<double>(pairs.size()) -
           bits_of(pairs, offset_of(pairs[0].ours, pairs[0].theirs)) - bits_of_starts(pairs[0]);
  }

 private:
  std::vector<Pair> followed_from(std::vector<Pair> probed) {
    tolerance_ns_ = std::max(8 * measured(ours_, theirs_, probed).noise_ns, 10 * timer_noise_ns);
    const auto middle = probed.begin() + std::ssize(probed) / 2;
    std::ranges::nth_element(probed, middle, {},
                             [&](Pair it) { return offset_of(it.ours, it.theirs); });
    std::vector<Pair> found;
    follow(*middle, -1, found);
    std::ranges::reverse(found);
    found.push_back(*middle);
    follow(*middle, 1, found);
    return found;
  }

  [[nodiscard]] Nanos offset_of(Index our, Index their) const {
    return theirs_[their].end - ours_[our].end;
  }

  [[nodiscard]] bool exists(Index our, Index their) const {
    return our >= 0 && their >= 0 && our < std::ssize(ours_) && their < std::ssize(theirs_);
  }

  [[nodiscard]] double bits_of(Nanos change, Index our, Index their) const {
    if (ours_[our].operation != theirs_[their].operation) return most_bits;
    return double(std::bit_width(std::uint64_t(std::abs(change) / microsecond)));
  }

  [[nodiscard]] std::pair<Index, Index> probe(Index shift) const {
    const Index first = std::max<Index>(0, -shift);
    const Index common = std::min(std::ssize(theirs_), std::ssize(ours_) - shift) - first;
    const Index shorter = std::min(std::ssize(ours_), std::ssize(theirs_));
    if (common < std::max(fewest_pairs, std::min(length_, shorter / 2))) return {0, 0};
    const Index count = std::min(common, length_);
    const Index start = first + static_cast<Index>(place_ * static_cast<double>(common - count));
    return {start, start + count};
  }

  // How much the offset changes from one pair to the next, as the mean number of bits of its
  // microseconds, so that a few large changes weigh little. It is at most `limit`.
  [[nodiscard]] double misfit(Index shift, double limit) const {
    const auto [first, last] = probe(shift);
    const auto changes = static_cast<double>(last - first - 1);
    double sum = 0;
    for (Index at = first + 1; at < last && sum < limit * changes; ++at) {
      const Nanos change = offset_of(at + shift, at) - offset_of(at + shift - 1, at - 1);
      sum += bits_of(change, at + shift, at);
    }
    return first == last ? limit : std::min(sum / changes, limit);
  }

  // Where nothing fits clearly better, both began together or ended together.
  [[nodiscard]] std::optional<Index> best_shift() const {
    const Index middle = std::ssize(theirs_) / 2;
    const Index by_clocks =
        std::ranges::lower_bound(ours_, theirs_[middle].start, {}, &LaneItem::start) -
        ours_.begin() - middle;
    const Nanos at_start = std::abs(offset_of(0, 0));
    const Nanos at_end = std::abs(theirs_.back().end - ours_.back().end);
    Index best = at_start <= at_end ? 0 : std::ssize(ours_) - std::ssize(theirs_);
    const Index by_order = best;
    if (std::min(at_start, at_end) > usual_clock_offset && ours_.size() != theirs_.size() &&
        probe(by_clocks).second > 0) {
      best = by_clocks;
    }
    const Index probed = std::min({length_, std::ssize(ours_), std::ssize(theirs_)});
    double limit = misfit(best, 2 * most_bits) - 1 - 6 / std::sqrt(static_cast<double>(probed));
    const auto search = [&](Index centre, Index width) {
      for (Index step = 0; step <= 2 * width && limit > 0; ++step) {
        const Index shift = centre + (step % 2 == 0 ? step / 2 : -(step + 1) / 2);
        const double tried = misfit(shift, limit);
        if (tried < limit) std::tie(best, limit) = std::pair(shift, tried);
      }
    };
    search(by_order, 32);
    const double within_offset = static_cast<double>(usual_clock_offset) / (interval_ns_ + 1);
    search(by_clocks, static_cast<Index>(std::clamp(within_offset, 32.0, double{widest_search})));
    return probe(best).second > 0 ? std::optional(best) : std::nullopt;
  }

  // A few pairs from this one on, as far as both stay in their cycles.
  [[nodiscard]] std::vector<Pair> run_from(Index our, Index their, Index direction) const {
    std::vector<Pair> run;
    for (; std::ssize(run) < 2 * fewest_pairs && exists(our, their);
         our += direction, their += direction) {
      if (!run.empty() && (ours_[our].cycle != ours_[run[0].ours].cycle ||
                           theirs_[their].cycle != theirs_[run[0].theirs].cycle)) {
        break;
      }
      run.push_back({std::uint32_t(our), std::uint32_t(their)});
    }
    return run;
  }

  // How far apart their cycles began, if this pair is one collective.
  [[nodiscard]] double bits_of_starts(Pair it) const {
    return bits_of(theirs_[it.theirs].in_cycle_ns - ours_[it.ours].in_cycle_ns, it.ours, it.theirs);
  }

  // Of all the changes of the offset, which was `offset` before the first pair.
  [[nodiscard]] double bits_of(const std::vector<Pair>& pairs, Nanos offset) const {
    double sum = 0;
    for (const auto [our, their] : pairs) {
      sum += bits_of(offset_of(our, their) - offset, our, their);
      offset = offset_of(our, their);
    }
    return sum;
  }

  // Over a gap between cycles the clocks may have drifted by several collectives, and each rank's
  // cycle may begin with another one. So it goes on from the pair after which the ends agree best.
  [[nodiscard]] std::pair<Index, Index> best_after_gap(Index our, Index their, Index direction,
                                                       Nanos offset, const auto& fits) const {
    const auto misfit_from = [&](std::pair<Index, Index> first) {
      const std::vector<Pair> run = run_from(first.first, first.second, direction);
      const Nanos first_offset = offset_of(first.first, first.second);
      // Changes within the tolerance say little, since a regular program has them at any shift.
      const double beyond_tolerance =
          bits_of(run, first_offset) -
          std::log2(tolerance_ns_ / microsecond) * static_cast<double>(run.size() - 1);
      return bits_of(first_offset - offset, first.first, first.second) + bits_of_starts(run[0]) +
             std::max(beyond_tolerance, -2.0);
    };
    std::pair best(our, their);
    double least = misfit_from(best);
    for (Index skip = direction; std::abs(skip) <= 64; skip += direction) {
      for (const auto& pair : {std::pair(our + skip, their), std::pair(our, their + skip)}) {
        if (!fits(pair.first, pair.second)) continue;
        const double tried = misfit_from(pair);
        if (tried < least) std::tie(best, least) = std::pair(pair, tried);
      }
    }
    return best;
  }

  // Goes on from a pair in one direction, past the collectives that only one of the two has.
  void follow(Pair from, Index direction, std::vector<Pair>& found) const {
    Nanos offset = offset_of(from.ours, from.theirs);
    Nanos last_time = ours_[from.ours].end;
    std::uint32_t last_cycle = ours_[from.ours].cycle;
    const auto fits = [&](Index our, Index their) {
      if (!exists(our, their) || ours_[our].operation != theirs_[their].operation) return false;
      const double drift =
          fastest_drift * std::abs(static_cast<double>(ours_[our].end - last_time));
      return std::abs(static_cast<double>(offset_of(our, their) - offset)) <= tolerance_ns_ + drift;
    };
    const auto may_be_one = [&](Index our, Index their) {
      return ours_[our].operation == theirs_[their].operation &&
             ours_[our].start <= theirs_[their].end - offset &&
             theirs_[their].start - offset <= ours_[our].end && !fits(our + direction, their) &&
             !fits(our, their + direction);
    };
    for (Index our = from.ours + direction, their = from.theirs + direction; exists(our, their);) {
      const bool is_close = fits(our, their);
      if (!is_close && !may_be_one(our, their)) {
        const bool is_ours_behind = (offset_of(our, their) > offset) == (direction > 0);
        (is_ours_behind ? our : their) += direction;
        continue;
      }
      if (is_close) {
        if (ours_[our].cycle != last_cycle) {
          std::tie(our, their) = best_after_gap(our, their, direction, offset, fits);
        }
        last_cycle = ours_[our].cycle;
        offset = offset_of(our, their);
        last_time = ours_[our].end;
      }
      found.push_back({std::uint32_t(our), std::uint32_t(their)});
      our += direction;
      their += direction;
    }
  }

  const LaneItems& ours_;
  const LaneItems& theirs_;
  double interval_ns_;
  double place_ = 0;
  Index length_ = 0;
  double tolerance_ns_ = 0;
};

std::vector<Pair> pairs_by_order(const LaneItems& ours, const LaneItems& theirs) {
  const std::size_t shorter = std::min(ours.size(), theirs.size());
  if (shorter < fewest_pairs) return {};
  OrderSearch search(ours, theirs);
  std::vector<Pair> best = search.pairs(0.5, 128);
  // A loss inside the probe spoils it.
  for (const double place : {0.1, 0.9, 0.4}) {
    if (best.size() >= shorter - shorter / 10) break;
    std::vector<Pair> other = search.pairs(place, 24);
    if (other.size() > best.size()) best = std::move(other);
  }
  // So do the ends of cycles, where one rank's profiler has caught more than another's.
  if (theirs.front().cycle != theirs.back().cycle || ours.front().cycle != ours.back().cycle) {
    for (const double place : {0.45, 0.1, 0.9, 0.3, 0.7}) {
      std::vector<Pair> other = search.pairs_from_cycle(Index(place * double(theirs.size())));
      const double to_beat = search.agreement(best);
      if (search.agreement(other) > to_beat + std::abs(to_beat) / 50) best = std::move(other);
    }
  }
  if (best.size() < fewest_pairs) return {};
  if (measured(ours, theirs, best).noise_ns > mean_interval(ours) / 4) return {};
  return best;
}

}  // namespace

Pairing pair_up(const LaneItems& ours, const LaneItems& theirs) {
  std::vector<Pair> pairs = is_numbered(ours) && is_numbered(theirs) ? pairs_by_number(ours, theirs)
                                                                     : pairs_by_order(ours, theirs);
  if (pairs.empty()) return {};
  Pairing pairing = measured(ours, theirs, pairs);
  pairing.pairs = std::move(pairs);
  return pairing;
}

bool is_beyond_chance(const LaneItems& ours, const LaneItems& theirs, const Pairing& pairing) {
  if (pairing.pairs.size() < fewest_pairs) return false;
  if (pairing.noise_ns <= timer_noise_ns && std::abs(pairing.offset_ns) < unset_clock_offset)
    return true;
  for (std::size_t shift = 1; shift <= std::min<std::size_t>(pairing.pairs.size() / 4, 64);
       ++shift) {
    if (measured(ours, theirs, pairing.pairs, shift).noise_ns <=
        4 * pairing.noise_ns + timer_noise_ns)
      return false;
  }
  return true;
}

bool stays_in_step(const LaneItems& ours, const LaneItems& theirs, const Pairing& pairing) {
  const std::vector<Pair>& pairs = pairing.pairs;
  if (pairs.size() < fewest_pairs || std::abs(pairing.offset_ns) >= unset_clock_offset)
    return false;
  const auto offset = [&](std::size_t at) {
    return theirs[pairs[at].theirs].end - ours[pairs[at].ours].end;
  };
  const std::size_t lag = pairs.size() / 2;
  std::vector<double> changes;
  for (std::size_t at = lag; at < pairs.size(); at += lag / 256 | 1) {
    changes.push_back(std::abs(static_cast<double>(offset(at) - offset(at - lag))));
  }
  const auto apart = static_cast<double>(ours[pairs[lag].ours].end - ours[pairs[0].ours].end);
  return median_of(std::move(changes)) <= 2 * pairing.noise_ns + fastest_drift / 4 * apart;
}

}  // namespace wattline::analysis::ranks
