#include "formats/meter/rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/meter/bounds.h"
#include "formats/meter/devices.h"
#include "model/error.h"

namespace wattline::meter {
namespace {

constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

// NVML's bit for each `ThrottleReason`.
constexpr std::array<std::uint64_t, throttle_reasons.size()> nvml_bits{0x4, 0x20, 0x40, 0x80, 0x8};

std::optional<std::uint64_t> read_mask(std::string_view cell) {
  const bool is_hex = is_word(cell.substr(0, 2), "0x");
  std::uint64_t mask = 0;
  const auto [end, error] =
      std::from_chars(cell.begin() + (is_hex ? 2 : 0), cell.end(), mask, is_hex ? 16 : 10);
  if (error != std::errc{} || end != cell.end()) return std::nullopt;
  return mask;
}

}  // namespace

void Rows::set_layout(const Layout& layout, const Line& line) {
  ++run_;
  if (has_layout() && layout == this->layout()) return;
  layout_ = std::ranges::find(layouts_, layout) - layouts_.begin();
  if (layout_ == limits::different_headers) {
    throw Error(fmt::format("it has more than {} different headers, the next at line {}. Split it.",
                            limits::different_headers, line.number));
  }
  if (layout_ == layouts_.size()) layouts_.push_back(layout);
  if (layout.separator == ',') numbers_.expect_points();
  last_cell_ = {};
  columns_used_ = 0;
  for (const std::optional<Column>& column : layout.columns) {
    if (column) columns_used_ = std::max(columns_used_, column->position + 1);
  }
}

std::string_view Rows::cell(Field field) const {
  const std::optional<Column>& column = layout()[field];
  return column ? cells_[column->position] : "";
}

// More cells than the header has would put values under the wrong names.
bool Rows::fits_layout() const {
  return cells_.size() >= columns_used_ &&
         std::all_of(cells_.begin() + std::min(layout().width, cells_.size()), cells_.end(),
                     [](std::string_view extra) { return extra.empty(); });
}

Table& Rows::table_of_row(const Line& line) {
  const auto part = [&](Field field) {
    std::string_view text = cell(field);
    if (field == Field::index && text.ends_with(".0")) text.remove_suffix(2);  // From a data frame.
    return is_absent(text) ? "" : text.substr(0, 256);
  };
  key_.assign(1, static_cast<char>(layout_));
  for (const Field field : identity_fields) key_.append(part(field)).push_back('\n');
  const auto [entry, is_new] = table_of_key_.try_emplace(key_, tables_.size());
  if (is_new) {
    Tally first;
    first.add(line.number, line.text);
    if (tables_.size() == 4 * limits::devices) {
      throw Error(fmt::format(
          "it has more than {} devices, counted at {}. If its column named index numbers the "
          "rows, remove that.",
          limits::devices, first.first));
    }
    Table& table = tables_.emplace_back();
    std::ranges::transform(identity_fields, table.identity.begin(), part);
    table.first_row = first.first;
    table.is_from_nvidia_smi = !layout()[Field::time_ns];
    table.has_header = layout().has_header;
    progress_.emplace_back();
  }
  return tables_[entry->second];
}

void Rows::add_time(Table& table, const Moment& moment) {
  const auto [time, again_after] = moment;
  table.times.push_back(time);
  if (again_after != 0) {
    table.repeated.push_back({static_cast<std::uint32_t>(table.times.size() - 1), again_after});
    return;
  }
  Progress& progress = progress_[&table - tables_.data()];
  if (progress.run != run_) progress = {.run = run_, .run_before = progress.this_run};
  const auto& [earliest, latest] = progress.run_before;
  table.runs_overlap |= time > earliest && time < latest;
  progress.this_run = {std::min(progress.this_run.earliest, time),
                       std::max(progress.this_run.latest, time)};
}

// Its value is in the field's own unit, and its magnitude as written.
std::optional<Number> Rows::number(Field field, double most) {
  const std::string_view text = cell(field);
  if (is_absent(text)) return std::nullopt;
  const double scale = layout()[field]->scale;
  std::optional<Number> read = numbers_.read(text, most / scale, line_);
  const std::optional<double> own = !read                ? std::nullopt
                                    : read->unit.empty() ? scale
                                                         : scale_of(field, read->unit);
  if (own) read->value *= *own;
  if (!own || read->value < 0 || read->value > most) {
    unsound_.add(line_, text);
    return std::nullopt;
  }
  return read;
}

double Rows::value(Field field, double most) {
  const std::optional<Number> read = layout()[field] ? number(field, most) : std::nullopt;
  return read ? std::abs(read->value) : no_value;
}

double Rows::throttle_reasons() {
  const std::optional<std::uint64_t> mask = read_mask(cell(Field::throttle_mask));
  bool is_known = mask.has_value();
  unsigned reasons = 0;
  for (std::size_t reason = 0; reason < nvml_bits.size(); ++reason) {
    const std::string_view state =
        cell(static_cast<Field>(static_cast<std::size_t>(Field::power_cap) + reason));
    const bool is_active = mask ? (*mask & nvml_bits[reason]) != 0 : is_word(state, "active");
    is_known = is_known || is_active || is_word(state, "not active");
    if (is_active) reasons |= 1U << reason;
  }
  return is_known ? reasons : no_value;
}

void Rows::add_meters(Table& table, const Line& line) {
  const std::uint64_t faults = unsound_.count + cut_.count;
  bool has_reading = false;
  for (std::size_t at = 0; at < power_fields.size(); ++at) {
    const bool is_gpu = power_fields[at] != Field::meter_power;
    double watts = value(power_fields[at], is_gpu ? limits::gpu_watts : limits::meter_watts);
    if (is_gpu && watts == 0) {  // A GPU that answers is drawing power.
      unsound_.add(line_, cell(power_fields[at]));
      watts = no_value;
    }
    table.power[at].push_back(watts);
    has_reading |= !std::isnan(watts);
  }
  if (const std::optional<Number> energy = number(Field::energy, 1e30)) {
    const double scale =
        scale_of(Field::energy, energy->unit).value_or(layout()[Field::energy]->scale);
    if (energy->last_place > 0 && std::pow(10, energy->last_place) * scale > 1) {
      rounded_energy_.add(line_, cell(Field::energy));
    }
    table.energy_rows.push_back(static_cast<std::uint32_t>(table.times.size() - 1));
    table.energy.push_back({0, energy->magnitude, scale});
    has_reading = true;
  }
  if (!has_reading && faults == unsound_.count + cut_.count && line.is_ended) {
    unavailable_.add(line_, line.text);
  }
}

Rows::Outcome Rows::add(const Line& line) {
  line_ = line.number;
  split(line, layout().separator, cells_);
  if (std::ranges::all_of(cells_, &std::string_view::empty)) return Outcome::blank;
  if (!fits_layout()) return Outcome::no_row;
  const bool ends_in_use = cells_.size() == columns_used_;
  const bool is_cut = ends_in_use && !line.is_ended && !last_cell_.is_whole(cells_.back());
  if (is_cut) {
    cells_.back() = {};
    const auto is_last = [&](Field field) {
      return layout()[field] && layout()[field]->position + 1 == columns_used_;
    };
    if (std::ranges::any_of(identity_fields, is_last)) return Outcome::no_row;
  }
  const std::optional<Moment> moment = layout()[Field::time_ns]
                                           ? times_.from_nanoseconds(cell(Field::time_ns), line_)
                                           : times_.from_timestamp(cell(Field::timestamp), line_);
  if (!moment) return Outcome::no_row;
  if (is_cut) cut_.add(line_, line.text);
  if (ends_in_use) last_cell_.learn(cells_.back());
  if (++count_ > limits::rows) {
    throw Error(
        fmt::format("it has more than {} rows. Split it, or poll less often.", limits::rows));
  }

  Table& table = table_of_row(line);
  add_time(table, *moment);
  add_meters(table, line);
  table.utilization.push_back(value(Field::utilization, 100));
  const double clock = value(Field::sm_clock, limits::megahertz);
  table.clock.push_back(std::isnan(clock) ? value(Field::graphics_clock, limits::megahertz)
                                          : clock);
  table.temperature.push_back(value(Field::temperature, limits::celsius));
  table.throttle_reasons.push_back(throttle_reasons());
  return Outcome::used;
}

void Rows::finish(MeterLog& log) && {
  times_.finish();
  numbers_.finish();
  if (rounded_energy_.count > count_ / 2) {
    throw Error(fmt::format("its energy is rounded to a few digits, from {}. {}",
                            rounded_energy_.first, use_original));
  }
  unavailable_.report(log, Loss::unavailable_readings, "meter_unavailable",
                      "rows with no reading of power or energy");
  unsound_.report(log, Loss::malformed_records, "meter_implausible",
                  "values that are no numbers, or implausible");
  cut_.report(log, Loss::malformed_records, "meter_cut", "a last value that may be cut short");
  log.has_local_times = times_.are_local();
  add_devices(std::move(tables_), times_.are_coarse(), log);
  if (!log.devices.empty() || count_ == 0) return;
  if (unsound_.count > 0) {
    throw Error(
        fmt::format("its values are no numbers, or implausible, from {}. Power is in watts, "
                    "unless the header names another unit.",
                    unsound_.first));
  }
  if (unavailable_.count > 0) {
    throw Error(
        fmt::format("it has no readings of power or energy, from {}. The device or its "
                    "driver may offer none: `nvidia-smi -q -d POWER` shows.",
                    unavailable_.first));
  }
  throw Error(
      "no device in it has two readings, which energy takes. Log for longer: nvidia-smi "
      "keeps polling with `-lms 100`.");
}

}  // namespace wattline::meter
