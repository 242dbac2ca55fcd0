#include "analysis/ranks/pairing.h"

#include <bit>
#include <numeric>
#include <optional>
#include <span>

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

 private:
  [[nodiscard]] Nanos offset_of(Index our, Index their) const {
    return theirs_[their].end - ours_[our].end;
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
      const bool is_alike = theirs_[at].operation == ours_[at + shift].operation;
      sum += is_alike ? double(std::bit_width(std::uint64_t(std::abs(change) / microsecond)))
                      : most_bits;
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

  // Goes on from a pair in one direction, past the collectives that only one of the two has.
  void follow(Pair from, Index direction, std::vector<Pair>& found) const {
    Nanos offset = offset_of(from.ours, from.theirs);
    Nanos last_time = ours_[from.ours].end;
    const auto exists = [&](Index our, Index their) {
      return our >= 0 && their >= 0 && our < std::ssize(ours_) && their < std::ssize(theirs_);
    };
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
