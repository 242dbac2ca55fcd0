#include "analysis/diff/noise.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

namespace wattline::diff {
namespace {

constexpr double most_stretches = 32;
constexpr double trimmed_share = 0.2;

double square(double value) { return value * value; }

// The chance that |t| is below tan(angle) times the root of its degrees, as a finite series.
double central_chance(double angle, int degrees) {
  const int odd = degrees % 2;
  const double cosine = std::cos(angle);
  double sum = 0;
  double term = odd == 1 ? cosine : 1;
  for (int power = odd; power < degrees - 1; power += 2) {
    sum += term;
    term *= square(cosine) * (power + 1) / (power + 2);
  }
  return odd == 1 ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum;
}

double samples_in(const std::vector<Pair>& pairs) {
  return std::transform_reduce(pairs.begin(), pairs.end(), 0.0, std::plus{},
                               [](const Pair& pair) { return pair.samples; });
}

// `residuals` are each stretch's part of the estimate's error, and `weights` add up to 1.
Shift shift_from(double ratio, const std::vector<double>& residuals,
                 const std::vector<double>& weights) {
  double variance = 0;
  double squares = 0;
  double neighbours = 0;
  double concentration = 0;
  for (std::size_t at = 0; at < residuals.size(); ++at) {
    // A heavy stretch pulls the estimate towards itself, and so hides its own residual.
    variance += square(residuals[at]) / std::max(1 - weights[at], 0.01);
    squares += square(residuals[at]);
    if (at > 0) neighbours += residuals[at] * residuals[at - 1];
    concentration += square(weights[at]);
  }
  const auto count = static_cast<double>(residuals.size());
  if (count < 2) return {ratio};
  // A short series understates its own correlation.
  double correlation = squares > 0 && count >= 5 ? neighbours / squares : 0;
  if (count >= 5) correlation += (1 + 3 * correlation) / count;
  correlation = std::clamp(correlation, 0.0, 0.8);
  const double inflation = (1 + correlation) / (1 - correlation);
  return {.ratio = ratio,
          .error = std::sqrt(variance * inflation),
          .degrees = std::max(1 / concentration - 1, 1.0),
          .wander = std::sqrt(variance * inflation / concentration)};
}

// The mean of the shortest `kept` of the times, and its variance as a share of its square.
struct Mean {
  double ns = 0;
  double variance = 0;
};

Mean mean_of(const Histogram& times, double kept) {
  const auto count = static_cast<double>(times.count());
  const double wanted = std::ceil(kept * count);
  auto taken = static_cast<double>(times.buckets().zeros());
  double sum = 0;
  double squares = 0;
  double longest = 0;
  times.buckets().for_each([&](int bucket, std::uint64_t in_bucket) {
    const double some = std::min(static_cast<double>(in_bucket), wanted - taken);
    if (some <= 0) return;
    longest = std::clamp(std::exp2((bucket + 0.5) / buckets_per_doubling),
                         static_cast<double>(times.min()), static_cast<double>(times.max()));
    taken += some;
    sum += some * longest;
    squares += some * square(longest);
  });
  if (sum <= 0) return {};
  // A trimmed mean errs as if what it leaves out had been at its edge.
  const double rest = count - taken;
  const double scatter = squares + rest * square(longest) - square(sum + rest * longest) / count;
  return {sum / taken, std::max(scatter, 0.0) / square(sum) * taken / std::max(taken - 1, 1.0)};
}

}  // namespace

double t_quantile(double chance, double degrees) {
  const int whole = static_cast<int>(std::clamp(degrees + 1e-6, 1.0, 60.0));
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int round = 0; round < 40; ++round) {
    const double middle = (low + high) / 2;
    (central_chance(middle, whole) < 1 - 2 * chance ? low : high) = middle;
  }
  return std::sqrt(whole) * std::tan(low);
}

double Shift::margin(double chance) const {
  if (degrees <= 0) return std::numeric_limits<double>::infinity();
  return error == 0 ? 0 : error * t_quantile(chance, degrees);
}

std::vector<Pair> paired(Batches before, Batches after) {
  // In launches or steps of one process, since the first batch has one of each process.
  const auto length = [](Batches side, std::size_t at) {
    return static_cast<double>(side.units[at].count) / static_cast<double>(side.units[0].count);
  };
  const auto rate = [](Batches side, std::size_t at) {
    return at < side.times.size() ? static_cast<double>(side.times[at].total_ns) /
                                        static_cast<double>(side.units[at].count)
                                  : 0;
  };
  std::vector<Pair> batches;
  const std::size_t count = std::min(before.units.size(), after.units.size());
  for (std::size_t at = 0; at < count; ++at) {
    // Where one run ends inside a batch, the two hold different launches.
    if (at + 1 == count && at >= 32 && length(before, at) != length(after, at)) break;
    const double samples = std::min(length(before, at), length(after, at));
    batches.push_back({rate(before, at) * samples, rate(after, at) * samples, samples});
  }
  double enough = samples_in(batches) / most_stretches;
  for (const Pair& batch : batches) enough = std::max(enough, batch.samples);
  std::vector<Pair> stretches;
  for (const Pair& batch : batches) {
    if (stretches.empty() || stretches.back().samples >= enough) stretches.emplace_back();
    stretches.back().before_ns += batch.before_ns;
    stretches.back().after_ns += batch.after_ns;
    stretches.back().samples += batch.samples;
  }
  std::erase_if(stretches, [](const Pair& pair) { return pair.before_ns + pair.after_ns == 0; });
  return stretches;
}

std::optional<Shift> shift_of_sums(const std::vector<Pair>& pairs) {
  double before = 0;
  double after = 0;
  for (const Pair& pair : pairs) {
    before += pair.before_ns;
    after += pair.after_ns;
  }
  if (before <= 0 || after <= 0) return std::nullopt;
  std::vector<double> residuals;
  std::vector<double> weights;
  for (const Pair& pair : pairs) {
    residuals.push_back(pair.after_ns / after - pair.before_ns / before);
    weights.push_back((pair.after_ns / after + pair.before_ns / before) / 2);
  }
  Shift shift = shift_from(std::log(after / before), residuals, weights);
  shift.samples = samples_in(pairs);
  return shift;
}

std::optional<Shift> trimmed_shift(const std::vector<Pair>& pairs) {
  if (pairs.size() < 5) return std::nullopt;
  std::vector<double> ratios;
  std::vector<double> weights;
  for (const Pair& pair : pairs) {
    // By the shorter of the two, so that an outlier weighs no more than its neighbours.
    weights.push_back(std::min(pair.before_ns, pair.after_ns));
    if (weights.back() <= 0) return std::nullopt;
    ratios.push_back(std::log(pair.after_ns / pair.before_ns));
  }
  // The first stretch is long in both runs if it holds their warm-up.
  weights.front() =
      std::min(weights.front(), *std::max_element(weights.begin() + 1, weights.end()));
  const double total = std::reduce(weights.begin(), weights.end());
  for (double& weight : weights) weight /= total;

  std::vector<std::size_t> order(pairs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t at) { return ratios[at]; });
  constexpr double kept = 1 - 2 * trimmed_share;
  double mean = 0;
  double lowest = std::numeric_limits<double>::infinity();
  double highest = -lowest;
  double below = 0;
  for (const std::size_t at : order) {
    const double inside =
        std::min(below + weights[at], 1 - trimmed_share) - std::max(below, trimmed_share);
    below += weights[at];
    if (inside <= 0) continue;
    mean += inside * ratios[at] / kept;
    if (inside < weights[at] / 4) continue;
    lowest = std::min(lowest, ratios[at]);
    highest = std::max(highest, ratios[at]);
  }
  if (lowest >= highest + 1e-12 || std::ranges::max(weights) > 0.3) return std::nullopt;

  // Yuen's error: that of the ratios with the trimmed ones moved to the edge.
  for (double& ratio : ratios) ratio = std::clamp(ratio, lowest, highest);
  const double centre = std::inner_product(ratios.begin(), ratios.end(), weights.begin(), 0.0);
  for (std::size_t at = 0; at < ratios.size(); ++at) {
    ratios[at] = weights[at] * (ratios[at] - centre) / kept;
  }
  Shift shift = shift_from(mean, ratios, weights);
  shift.degrees = std::max(kept * (shift.degrees + 1) - 1, 1.0);
  shift.samples = samples_in(pairs);
  return shift;
}

std::optional<Shift> shift_of_means(const Histogram& before, const Histogram& after) {
  if (before.total() <= 0 || after.total() <= 0) return std::nullopt;
  const auto mean = [](const Histogram& times) {
    return static_cast<double>(times.total()) / static_cast<double>(times.count());
  };
  const auto samples = static_cast<double>(std::min(before.count(), after.count()));
  return Shift{std::log(mean(after) / mean(before)),
               std::sqrt(mean_of(before, 1).variance + mean_of(after, 1).variance), samples - 1,
               samples};
}

std::optional<Shift> trimmed_shift(const Histogram& before, const Histogram& after) {
  constexpr double kept = 0.9;
  const auto samples = static_cast<double>(std::min(before.count(), after.count()));
  if (samples < 10) return std::nullopt;
  const Mean first = mean_of(before, kept);
  const Mean last = mean_of(after, kept);
  const auto is_most = [](const Mean& mean, const Histogram& times) {
    return 2 * mean.ns * kept > static_cast<double>(times.mean());
  };
  if (!is_most(first, before) || !is_most(last, after)) return std::nullopt;
  return Shift{std::log(last.ns / first.ns), std::sqrt(first.variance + last.variance),
               kept * samples - 1, samples};
}

std::optional<Shift> shift_without_stalls(const Histogram& before, const Histogram& after) {
  constexpr double kept = 0.5;
  constexpr double least_stalled = 1.02;  // A mean, in medians.
  constexpr double most_stalled = 5;
  const auto samples = static_cast<double>(std::min(before.count(), after.count()));
  if (samples < 10) return std::nullopt;
  double spread = 0;
  double stalled = 0;
  for (const Histogram* times : {&before, &after}) {
    const auto shortest = static_cast<double>(times->percentile(10));
    const auto median = static_cast<double>(times->percentile(50));
    if (shortest <= 0) return std::nullopt;
    spread += std::log(median / shortest) / 2;
    stalled = std::max(stalled, static_cast<double>(times->mean()) / median);
  }
  if (stalled < least_stalled + spread || stalled > most_stalled) return std::nullopt;
  const Mean first = mean_of(before, kept);
  const Mean last = mean_of(after, kept);
  return Shift{std::log(last.ns / first.ns), std::sqrt(first.variance + last.variance),
               kept * samples - 1, samples, spread};
}

}  // namespace wattline::diff
