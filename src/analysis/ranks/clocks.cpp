#include "analysis/ranks/clocks.h"

#include <span>

#include "analysis/ranks/cycles.h"
#include "analysis/ranks/numbers.h"

namespace wattline::analysis::ranks {
namespace {

constexpr std::size_t fewest_ends = 8;
constexpr std::size_t most_ends = 2'048;
constexpr std::size_t most_known_clocks = 9;
constexpr double steepest_drift = 1e-3;  // Ten times a poor crystal's.

struct Point {
  double time;
  double offset;
};

struct Line {
  double offset = 0;
  double slope = 0;

  [[nodiscard]] std::vector<double> residuals(const std::vector<Point>& points) const {
    std::vector<double> all;
    all.reserve(points.size());
    for (const Point& it : points) all.push_back(it.offset - offset - slope * it.time);
    return all;
  }
};

// Through the medians of the first and the last third.
double rough_slope(const std::vector<Point>& points) {
  const auto centre = [&](std::size_t first) {
    std::vector<double> times;
    std::vector<double> offsets;
    for (std::size_t at = first; at < first + points.size() / 3; ++at) {
      times.push_back(points[at].time);
      offsets.push_back(points[at].offset);
    }
    return Point{median_of(times), median_of(offsets)};
  };
  const Point early = centre(0);
  const Point late = centre(points.size() - points.size() / 3);
  return late.time > early.time ? (late.offset - early.offset) / (late.time - early.time) : 0;
}

// Least squares without the outliers. A slope that noise could have made is none.
Line fit_line(const std::vector<Point>& points) {
  Line line{0, rough_slope(points)};
  line.offset = median_of(line.residuals(points));
  const std::vector<double> residuals = line.residuals(points);
  const double noise = spread_of(residuals);
  double count = 0;
  double times = 0;
  double squares = 0;
  double products = 0;
  double sum = 0;
  for (std::size_t at = 0; at < points.size(); ++at) {
    if (std::abs(residuals[at]) > 4 * noise + 1) continue;
    count += 1;
    times += points[at].time;
    squares += points[at].time * points[at].time;
    products += points[at].time * residuals[at];
    sum += residuals[at];
  }
  const double variation = squares - times * times / count;
  if (variation > 0) line.slope += (products - times * sum / count) / variation;
  const bool is_real = variation > 0 && std::abs(line.slope) > 3 * noise / std::sqrt(variation);
  line = {0, is_real && std::abs(line.slope) < steepest_drift ? line.slope : 0};
  line.offset = median_of(line.residuals(points));
  return line;
}

// One collective's end.
struct SharedEnd {
  Nanos own;
  Nanos reference;
};

double usual_miss(const ClockFit& fit, std::span<const SharedEnd> ends) {
  std::vector<double> misses;
  misses.reserve(ends.size());
  for (const SharedEnd& it : ends) {
    misses.push_back(std::abs(static_cast<double>(fit.aligned(it.own) - it.reference)));
  }
  return quantile_of(misses, 0.9);
}

// `inherited_ns` is the error of the reference times.
ClockFit fit_to(std::span<const SharedEnd> ends, double inherited_ns) {
  ClockFit fit{.at = ends[0].own, .offset_ns = ends[0].own - ends[0].reference};
  std::vector<Point> points;
  points.reserve(ends.size());
  for (const SharedEnd& it : ends) {
    points.push_back({static_cast<double>(it.own - fit.at),
                      static_cast<double>(it.own - it.reference - fit.offset_ns)});
  }
  const Line line = fit_line(points);
  fit.offset_ns += std::llround(line.offset);
  fit.drift = line.slope;
  fit.error_ns = std::llround(std::hypot(usual_miss(fit, ends), inherited_ns));
  fit.collectives = ends.size();
  return fit;
}

// Cycles may be hours apart, and a clock is corrected meanwhile.
ClockFit fit_of_cycle(const Cycle& cycle, ClockFit whole, std::span<const SharedEnd> all,
                      double inherited_ns) {
  const std::span ends(std::ranges::lower_bound(all, cycle.from, {}, &SharedEnd::own),
                       std::ranges::upper_bound(all, cycle.to, {}, &SharedEnd::own));
  whole.offset_ns = cycle.from - whole.aligned(cycle.from);
  whole.at = cycle.from;
  if (ends.empty()) return whole;
  whole.error_ns = std::llround(std::hypot(usual_miss(whole, ends), inherited_ns));
  if (ends.size() < fewest_ends) return whole;
  const ClockFit own = fit_to(ends, inherited_ns);
  return 2 * own.error_ns < whole.error_ns ? own : whole;
}

}  // namespace

Clocks::Clocks(const Members& members, const std::vector<MatchedGroup>& groups) {
  std::size_t lowest = members.size();
  for (const MatchedGroup& group : groups) {
    if (group.rows() >= fewest_ends) lowest = std::min(lowest, std::ranges::min(group.members));
  }
  if (lowest == members.size()) return;
  const Member& reference = members[lowest];
  fits_[reference.source] = {reference.source, true, reference.log->first_seen};
  for (const Cycle& cycle : reference.cycles)
    fits_[cycle.source] = {cycle.source, true, cycle.from};
  for (const Member& member : members) {
    if (!member.cycles.empty()) cycles_[member.source] = member.cycles;
  }
  std::vector<const MatchedGroup*> left;
  left.reserve(groups.size());
  for (const MatchedGroup& group : groups) left.push_back(&group);
  while (std::erase_if(left, [&](auto* group) { return fit_through(members, *group); }) > 0) {
  }
}

// False if none of the group's clocks is known yet.
bool Clocks::fit_through(const Members& members, const MatchedGroup& group) {
  const auto source_of = [&](std::size_t column) { return members[group.members[column]].source; };
  std::vector<std::size_t> known;
  std::vector<double> errors;
  for (std::size_t column = 0; column < group.members.size(); ++column) {
    const auto fit = fits_.find(source_of(column));
    if (fit == fits_.end() || known.size() == most_known_clocks) continue;
    known.push_back(column);
    errors.push_back(static_cast<double>(fit->second.error_ns));
  }
  if (known.empty()) return false;

  std::vector<std::pair<std::size_t, Nanos>> true_ends;  // By row.
  for (std::size_t row = 0; row < group.rows(); row += group.rows() / most_ends | 1) {
    std::vector<Nanos> ends;
    for (const std::size_t column : known) {
      if (const Arrival* it = group.at(members, column, row)) {
        ends.push_back(aligned(source_of(column), it->end()));
      }
    }
    std::ranges::sort(ends);
    if (!ends.empty()) true_ends.emplace_back(row, ends[ends.size() / 2]);
  }
  for (std::size_t column = 0; column < group.members.size(); ++column) {
    if (fits_.contains(source_of(column))) continue;
    std::vector<SharedEnd> ends;
    for (const auto& [row, end] : true_ends) {
      if (const Arrival* own = group.at(members, column, row)) ends.push_back({own->end(), end});
    }
    if (ends.size() < fewest_ends) continue;
    std::ranges::stable_sort(ends, {}, &SharedEnd::own);
    const double inherited_ns = median_of(errors);
    const ClockFit whole = fit_to(ends, inherited_ns);
    const auto keep = [&](std::size_t source, const ClockFit& fit) {
      (fits_[source] = fit).source = source;
    };
    keep(source_of(column), whole);
    for (const Cycle& cycle : members[group.members[column]].cycles) {
      keep(cycle.source, fit_of_cycle(cycle, whole, ends, inherited_ns));
    }
  }
  return true;
}

Nanos Clocks::aligned(std::size_t source, Nanos time) const {
  if (const auto cycles = cycles_.find(source); cycles != cycles_.end()) {
    source = cycles->second[cycle_at(cycles->second, time)].source;
  }
  const auto fit = fits_.find(source);
  return fit == fits_.end() ? time : fit->second.aligned(time);
}

std::vector<ClockFit> Clocks::fits() const {
  std::vector<ClockFit> all;
  all.reserve(fits_.size());
  for (const auto& [source, fit] : fits_) all.push_back(fit);
  return all;
}

}  // namespace wattline::analysis::ranks
