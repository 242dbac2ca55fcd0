#include "analysis/energy/charges.h"

#include <map>

#include "analysis/energy/timing.h"

namespace wattline::energy {
namespace {

// What timing that is a little off, and a power that is not quite a sum, can do to any figure.
constexpr double least_margin = 0.01;

// A counter's stretch can span a pause of any length in its polls.
constexpr Nanos most_slices = 2'000;

struct Slice {
  Period period;
  double read_j = 0;
  double predicted_j = 0;
  std::size_t rows = 0;
  double work_seconds = 0;

  // Beyond a factor of two, something else drew the power.
  [[nodiscard]] double factor() const {
    return rows < 4 || predicted_j <= 0 ? 1 : std::clamp(read_j / predicted_j, 0.5, 2.0);
  }
};

class Slices {
 public:
  Slices(Period period, Nanos shortest)
      : period_(period), all_(std::clamp<Nanos>(period.length() / shortest, 1, most_slices)) {
    length_ = period.length() / static_cast<Nanos>(all_.size());
    for (std::size_t at = 0; at < all_.size(); ++at) {
      const Nanos from = period.from + static_cast<Nanos>(at) * length_;
      all_[at].period = {from, at + 1 == all_.size() ? period.to : from + length_};
    }
  }

  std::span<Slice> touching(Period part) {
    part = part.within(period_);
    if (part.is_empty()) return {};
    return {&at(part.from), &at(part.to - 1) + 1};
  }

 private:
  Slice& at(Nanos time) {
    return all_[std::min<std::size_t>((time - period_.from) / length_, all_.size() - 1)];
  }

  Period period_;
  std::vector<Slice> all_;
  Nanos length_ = 0;
};

struct Usage {
  double seconds = 0;
  double gross_j = 0;
  double floor_seconds = 0;
};

std::vector<Usage> usage_by_unit(const Observed& observed, const PowerModel& model, Period period,
                                 double floor_watts, Nanos resolution) {
  Slices slices(period, slice_length(observed.timing, resolution));
  for (std::size_t at = 0; at < observed.rows.size(); ++at) {
    const Period window = observed.rows[at].period(observed.timing);
    const Nanos middle = window.from + window.length() / 2;
    for (Slice& slice : slices.touching({middle, middle + 1})) {
      slice.read_j += observed.rows[at].watts * seconds(window.length());
      slice.predicted_j += model.predicted_watts(at) * seconds(window.length());
      ++slice.rows;
    }
  }
  for (const Burst& burst : observed.bursts) {
    for (Slice& slice : slices.touching(burst.period)) {
      slice.work_seconds += burst.seconds_in(slice.period);
    }
  }
  std::vector<double> floor_shares;  // Kernels that overlap share one floor.
  const std::span<Slice> all = slices.touching(period);
  for (const Slice& slice : all) {
    const double busy = observed.activity.busy_share(slice.period) * seconds(slice.period.length());
    floor_shares.push_back(busy < slice.work_seconds ? busy / slice.work_seconds : 1);
  }
  std::vector<Usage> usage(observed.ranks.of_unit.size());
  for (const Burst& burst : observed.bursts) {
    const double watts = model.watts(model.column_of(burst.unit));
    for (const Slice& slice : slices.touching(burst.period)) {
      const double time = burst.seconds_in(slice.period);
      const double floor_seconds = time * floor_shares[&slice - all.data()];
      Usage& used = usage[burst.unit];
      used.seconds += time;
      used.floor_seconds += floor_seconds;
      used.gross_j += slice.factor() * (watts * time + floor_watts * floor_seconds);
    }
  }
  return usage;
}

// Adds usage to the accounts of one table, and gives each its margin once all of it is known.
class Posting {
 public:
  Posting(const PowerModel& model, AccountTable& table) : model_(model), table_(table) {}

  void add(RowId row, std::size_t column, const Usage& used) {
    Account& account = table_[row];
    const Nanos time = std::max<Nanos>(std::llround(used.seconds * second), 1);
    account.gross_j += used.gross_j;
    account.floor_seconds += used.floor_seconds;
    account.margin_j += least_margin * used.gross_j;
    accumulate(account.metered_ns, time);
    if (model_.is_time_share(column)) accumulate(account.shared_ns, time);
    seconds_[{row, column}] += used.seconds;
  }

  void add_margins() {
    std::vector<std::pair<std::size_t, double>> by_column;
    for (auto entry = seconds_.begin(); entry != seconds_.end();) {
      const RowId row = entry->first.first;
      for (by_column.clear(); entry != seconds_.end() && entry->first.first == row; ++entry) {
        by_column.emplace_back(entry->first.second, entry->second);
      }
      table_[row].margin_j += model_.margin_j(by_column);
    }
  }

 private:
  const PowerModel& model_;
  AccountTable& table_;
  std::map<std::pair<RowId, std::size_t>, double> seconds_;
};

}  // namespace

void charge_work(const Observed& observed, const PowerModel& model, const Units& units,
                 Period period, double floor_watts, Nanos resolution, Accounts& accounts) {
  const std::vector<Usage> usage = usage_by_unit(observed, model, period, floor_watts, resolution);
  Posting kernels(model, accounts.kernels);
  Posting ranges(model, accounts.launched);
  for (UnitId id = 0; id < usage.size(); ++id) {
    const Unit& unit = units.all[id];
    if (usage[id].seconds == 0) continue;
    if (unit.is_copy) {
      accounts.copies.gross_j += usage[id].gross_j;
      accounts.copies.floor_seconds += usage[id].floor_seconds;
    }
    if (unit.kernel == no_row) continue;
    kernels.add(unit.kernel, model.column_of(id), usage[id]);
    for (const RowId range : units.ranges_on(unit.path)) {
      ranges.add(range, model.column_of(id), usage[id]);
    }
  }
  kernels.add_margins();
  ranges.add_margins();
}

void charge_open_ranges(std::vector<Burst> ranges, Period period, const Curve& curve, Nanos delay,
                        Nanos blur, double floor_watts, AccountTable& open) {
  for (Burst& range : ranges) range.period = range.period.within(period);
  std::erase_if(ranges, [](const Burst& range) { return range.period.is_empty(); });
  std::ranges::sort(ranges, {}, [](const Burst& it) { return std::pair(it.unit, it.period.from); });
  for (auto burst = ranges.begin(); burst != ranges.end();) {
    // Ranges that follow each other closely, as steps do, are one stretch to the meter.
    const UnitId unit = burst->unit;
    Period stretch{burst->period.from, burst->period.from};
    Usage used;
    Nanos time = 0;  // Of each range, though they overlap.
    for (; burst != ranges.end() && burst->unit == unit &&
           burst->period.from <= stretch.to + blur / 20;
         ++burst) {
      accumulate(time, std::max<Nanos>(scaled(burst->period.length(), burst->density), 1));
      const Period part = burst->period.within({stretch.to, end_of_time});
      if (part.is_empty()) continue;
      const double density = std::min(burst->density, 1.0F);
      used.seconds += density * seconds(part.length());
      used.gross_j += density * curve.joules_in(part.shifted(delay));
      stretch.to = part.to;
    }
    // Within a reading of its ends, the meter cannot tell a range from what came before and after.
    const Period read = stretch.shifted(delay);
    const Nanos edge = std::max({blur, curve.step_at(read.from), curve.step_at(read.to - 1)});
    const double blurred = std::min(ratio(edge, stretch.length()), 1.0);
    const double above = std::max(used.gross_j - floor_watts * used.seconds, 0.0);
    const double filled = used.seconds / seconds(stretch.length());
    Account& account = open[unit];
    account.gross_j += used.gross_j;
    account.floor_seconds += used.seconds;
    account.margin_j += least_margin * used.gross_j + deviations_in_margin * scatter_of_powers *
                                                          above * std::max(blurred, 1 - filled);
    accumulate(account.metered_ns, time);
    if (stretch.length() < 2 * edge || filled < 0.5) accumulate(account.shared_ns, time);
  }
}

std::vector<Burst> beside_steps(std::span<const Burst> ranges, const Turns& turns) {
  std::vector<Burst> left;
  for (const Burst& range : ranges) {
    // Short ranges are held joined, with the gaps between them.
    const double in_steps = turns.busy_seconds(range.period);
    const double beside = range.seconds_in(range.period) - in_steps;
    const double gaps = seconds(range.period.length()) - in_steps;
    if (beside <= 0 || gaps <= 0) continue;
    for (const Period gap : turns.gaps_in(range.period)) {
      left.push_back({gap, static_cast<float>(beside / gaps), range.unit});
    }
  }
  return left;
}

}  // namespace wattline::energy
