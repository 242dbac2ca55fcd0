#include "formats/meter/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>

#include "model/error.h"

namespace wattline::meter {
namespace {

[[noreturn]] void refuse_repeated_hour() {
  throw Error(fmt::format(
      "it has times in the hour that clocks repeat at the end of daylight saving, and its rows "
      "are not in the order that tells the two passes apart. {}",
      use_original));
}

// `stretch` is of adjacent rows, all read so far as the first pass.
void settle_stretch(std::vector<Nanos>& times, std::span<const Table::Repeated> stretch,
                    MeterLog& log) {
  const std::size_t first = stretch.front().row;
  const std::size_t end = stretch.back().row + 1;
  const Nanos shift = stretch.front().again_after;
  std::size_t second_pass = first + 1;
  while (second_pass < end && times[second_pass] >= times[second_pass - 1]) ++second_pass;
  if (second_pass == end) {
    // Time never steps back, so these rows are of the pass that a neighbouring row continues.
    const Nanos before = first > 0 ? times[first] - times[first - 1] : end_of_time;
    const Nanos after = end < times.size() ? times[end] - times[end - 1] - shift : end_of_time;
    if (std::max(before, after) < 60 * second) refuse_repeated_hour();
    if (after < before) second_pass = first;
    if (std::min(before, after) > shift) {
      note_once(log, {"meter_repeated_hour",
                      "The power log lies in the hour that clocks repeat at the end of daylight "
                      "saving, and was read as its first pass. For the second, set TZ to the "
                      "winter's fixed offset, such as TZ=CET-1."});
      second_pass = end;
    }
  }
  for (std::size_t row = second_pass; row < end; ++row) times[row] += shift;
}

}  // namespace

void Values::push_back(double value) {
  if (values_.empty() ||
      std::bit_cast<std::uint64_t>(value) != std::bit_cast<std::uint64_t>(values_.back())) {
    first_rows_.push_back(size_);
    values_.push_back(value);
  }
  ++size_;
  known_ += !std::isnan(value);
}

std::vector<double> Values::in_order(const std::vector<std::uint32_t>& rows) const {
  std::vector<double> by_row;
  by_row.reserve(size_);
  for (std::size_t at = 0; at < values_.size(); ++at) {
    by_row.resize(at + 1 < values_.size() ? first_rows_[at + 1] : size_, values_[at]);
  }
  std::vector<double> ordered(rows.size());
  std::ranges::transform(rows, ordered.begin(), [&](std::uint32_t row) { return by_row[row]; });
  return ordered;
}

void settle_repeated_hours(Table& table, MeterLog& log) {
  if (table.repeated.empty()) return;
  for (std::span<const Table::Repeated> rest = table.repeated; !rest.empty();) {
    std::size_t size = 1;
    while (size < rest.size() && rest[size].row == rest[size - 1].row + 1) ++size;
    settle_stretch(table.times, rest.first(size), log);
    rest = rest.subspan(size);
  }
  if (!std::ranges::is_sorted(table.times)) refuse_repeated_hour();
}

std::vector<std::uint32_t> rows_in_order(const Table& table) {
  std::vector<std::uint32_t> rows(table.times.size());
  std::iota(rows.begin(), rows.end(), 0);
  if (!std::ranges::is_sorted(table.times)) {
    std::ranges::stable_sort(rows, {}, [&](std::uint32_t row) { return table.times[row]; });
  }
  return rows;
}

}  // namespace wattline::meter
