#include "analysis/ranks/clocks.h"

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

}  // namespace

Clocks::Clocks(const Members& members, const std::vector<MatchedGroup>& groups) {
  std::size_t lowest = members.size();
  for (const MatchedGroup& group : groups) {
    if (group.rows() >= fewest_ends) lowest = std::min(lowest, std::ranges::min(group.members));
  }
  if (lowest == members.size()) return;
  const Member& reference = members[lowest];
  fits_[reference.source] = {reference.source, true, reference.log->first_seen};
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
    ClockFit fit{source_of(column)};
    std::vector<Point> points;
    for (const auto& [row, end] : true_ends) {
      const Arrival* own = group.at(members, column, row);
      if (!own) continue;
      if (points.empty()) std::tie(fit.at, fit.offset_ns) = std::pair(own->end(), own->end() - end);
      points.push_back({static_cast<double>(own->end() - fit.at),
                        static_cast<double>(own->end() - end - fit.offset_ns)});
    }
    if (points.size() < fewest_ends) continue;
    const Line line = fit_line(points);
    std::vector<double> misses = line.residuals(points);
    for (double& miss : misses) miss = std::abs(miss);
    fit.offset_ns += std::llround(line.offset);
    fit.drift = line.slope;
    fit.error_ns = std::llround(std::hypot(quantile_of(misses, 0.9), median_of(errors)));
    fit.collectives = points.size();
    fits_[fit.source] = fit;
  }
  return true;
}

Nanos Clocks::aligned(std::size_t source, Nanos time) const {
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
