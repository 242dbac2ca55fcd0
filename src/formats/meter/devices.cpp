#include "formats/meter/devices.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/meter/bounds.h"
#include "formats/meter/energy.h"
#include "formats/meter/interleaving.h"
#include "model/error.h"

namespace wattline::meter {
namespace {

enum Part : std::uint8_t { uuid_part, bus_part, serial_part, index_part, name_part };

constexpr std::string_view add_index =
    "Add index or uuid to --query-gpu, or log one GPU with `nvidia-smi -i 0`.";
constexpr std::string_view keep_apart =
    "Keep the logs of different machines apart, or give them a column named uuid.";

struct Device {
  Identity identity;
  LoggedDevice logged;
  std::vector<CounterReading> energy;
};

std::string label_of(const Identity& identity) {
  for (const Part part : {index_part, uuid_part, bus_part, serial_part, name_part}) {
    if (!identity[part].empty()) return "device " + excerpt(identity[part]);
  }
  return "a device";
}

// A name is shared by cards of one model, and a serial number by the GPUs of one board.
bool names_one_device(const Identity& identity) {
  return !identity[uuid_part].empty() || !identity[bus_part].empty() ||
         !identity[index_part].empty();
}

bool may_be_same(const Identity& one, const Identity& other) {
  // A GPU keeps its UUID when its index changes.
  if (!one[uuid_part].empty() && !other[uuid_part].empty())
    return one[uuid_part] == other[uuid_part];
  return std::ranges::equal(one, other, [](const std::string& left, const std::string& right) {
    return left.empty() || right.empty() || left == right;
  });
}

Device& device_of(const Table& table, std::vector<Device>& devices) {
  const auto matches = [&](const Device& each) {
    return may_be_same(each.identity, table.identity);
  };
  const auto count = std::ranges::count_if(devices, matches);
  if (count > 1) {
    throw Error(
        fmt::format("the rows from {} could be of any of {} GPUs that its other rows name. {}",
                    table.first_row, count, add_index));
  }
  if (count == 0 && devices.size() == limits::devices) {
    throw Error(fmt::format("it has more than {} devices, the next at {}. Split it by device.",
                            limits::devices, table.first_row));
  }
  Device& device = count == 0 ? devices.emplace_back() : *std::ranges::find_if(devices, matches);
  for (std::size_t part = 0; part < table.identity.size(); ++part) {
    if (device.identity[part].empty()) device.identity[part] = table.identity[part];
  }
  return device;
}

std::size_t most_power_values(const Table& table) {
  return std::ranges::max_element(table.power, {}, &Values::known)->known();
}

// The preferred column, unless it lacks over a fiftieth of the values that another has.
const Values& best_power(const Table& table) {
  const std::size_t most = most_power_values(table);
  return *std::ranges::find_if(table.power, [&](const Values& column) {
    return column.known() >= std::min<std::size_t>(most, 2) && 50 * column.known() >= 49 * most;
  });
}

void check_one_series(const Table& table, const std::vector<Nanos>& times,
                      const std::vector<double>& watts, const std::vector<double>& celsius,
                      bool times_are_coarse) {
  std::size_t repeats = 0;
  for (std::size_t row = 1; row < times.size(); ++row) repeats += times[row] == times[row - 1];
  const bool repeats_often = repeats > times.size() / 4;
  const bool is_named = names_one_device(table.identity);
  if (repeats_often && times_are_coarse) {
    throw Error(fmt::format(
        "its times are rounded, and have lost their fractions of a second: {} rows repeat a time, "
        "from {}. {}{}",
        repeats, table.first_row, use_original,
        is_named ? "" : " If it holds several devices, give it a column named index."));
  }
  // Every machine has a GPU 0, and the same buses.
  if (is_named && table.identity[uuid_part].empty() && devices_in_strict_turns(times, watts) > 1) {
    throw Error(fmt::format("the rows of {} seem to be of several that take turns. {}",
                            label_of(table.identity), keep_apart));
  }
  if (is_named && table.runs_overlap && table.identity[uuid_part].empty()) {
    throw Error(fmt::format("it has runs of {} that overlap in time. {}", label_of(table.identity),
                            keep_apart));
  }
  if (is_named) return;
  const std::size_t turns = table.is_from_nvidia_smi ? devices_taking_turns(times, watts, celsius)
                                                     : devices_in_strict_turns(times, watts);
  if (turns > 1 || table.runs_overlap || repeats_often) {
    throw Error(
        fmt::format("the rows from {} seem to be of {} {}, and no column tells them apart. {}",
                    table.first_row, turns > 1 ? std::to_string(turns) : "several",
                    table.is_from_nvidia_smi ? "GPUs" : "devices",
                    table.is_from_nvidia_smi ? add_index : "Add a column named index."));
  }
}

// With `only_changes`, a value's first and last polls stand for those between.
void append(std::vector<Poll>& polls, const std::vector<Nanos>& times,
            const std::vector<double>& values, bool only_changes) {
  std::optional<Poll> last;
  const std::size_t before = polls.size();
  for (std::size_t row = 0; row < times.size(); ++row) {
    if (std::isnan(values[row])) continue;
    if (!only_changes || !last || last->value != values[row])
      polls.push_back({times[row], values[row]});
    last = {times[row], values[row]};
  }
  if (polls.size() > before && polls.back() != *last) polls.push_back(*last);
}

void add_table(Table table, Device& device, bool times_are_coarse, MeterLog& log) {
  settle_repeated_hours(table, log);
  const std::vector<std::uint32_t> rows = rows_in_order(table);
  std::vector<Nanos> times(rows.size());
  std::ranges::transform(rows, times.begin(), [&](std::uint32_t row) { return table.times[row]; });
  const std::vector<double> watts = best_power(table).in_order(rows);
  const std::vector<double> celsius = table.temperature.in_order(rows);
  check_one_series(table, times, watts, celsius, times_are_coarse);

  const std::size_t lacking = most_power_values(table) - best_power(table).known();
  if (lacking > 0) {
    log.losses.add(Loss::unavailable_readings, lacking);
    note_once(log, {"meter_column_incomplete",
                    "The power log's preferred column of power lacks a few values that another "
                    "has. Those rows are left out."});
  }

  LoggedDevice& logged = device.logged;
  std::vector<Poll>& power = logged[SensorUse::power];
  if (power.empty()) power.reserve(best_power(table).known());
  append(power, times, watts, false);
  if (!table.has_header && std::ranges::all_of(power, [&](const Poll& poll) {
        return poll.value == power.front().value;
      })) {
    throw Error(
        "it has no header, and its one column in watts never changes, so it may be a limit. Put "
        "the fields of --query-gpu on its first line.");
  }
  append(logged[SensorUse::temperature], times, celsius, true);
  append(logged[SensorUse::utilization], times, table.utilization.in_order(rows), true);
  append(logged[SensorUse::clock], times, table.clock.in_order(rows), true);
  append(logged[SensorUse::throttle_reasons], times, table.throttle_reasons.in_order(rows), true);
  for (std::size_t at = 0; at < table.energy.size(); ++at) {
    device.energy.push_back(table.energy[at]);
    device.energy.back().time = table.times[table.energy_rows[at]];
  }
}

// Keeps the first of each time. Returns how many of the others said something else.
template <typename Item, typename Value>
std::size_t keep_one_a_time(std::vector<Item>& items, Value Item::* value) {
  if (!std::ranges::is_sorted(items, {}, &Item::time))
    std::ranges::stable_sort(items, {}, &Item::time);
  std::size_t kept = 0;
  std::size_t contradictions = 0;
  for (const Item& item : items) {
    if (kept == 0 || items[kept - 1].time != item.time) {
      items[kept++] = item;
    } else {
      contradictions += items[kept - 1].*value != item.*value;
    }
  }
  items.resize(kept);
  return contradictions;
}

void finish_device(Device device, MeterLog& log) {
  LoggedDevice& logged = device.logged;
  const std::size_t polls = std::max(logged[SensorUse::power].size(), device.energy.size());
  const std::size_t contradictions =
      std::max(keep_one_a_time(logged[SensorUse::power], &Poll::value),
               keep_one_a_time(device.energy, &CounterReading::raw));
  if (contradictions > std::max<std::size_t>(polls / 4, 1)) {
    throw Error(fmt::format(
        "{} of the {} rows of {} give another value for a time that a row already has. {}",
        contradictions, polls, label_of(device.identity), keep_apart));
  }
  if (contradictions > 0) {
    log.losses.add(Loss::invalid_timestamps, contradictions);
    note_once(log, {"meter_repeated_times",
                    fmt::format("Some rows of the power log give {} a second value for one time. "
                                "The first is used.",
                                label_of(device.identity))});
  }
  for (std::vector<Poll>& each : logged.polls) keep_one_a_time(each, &Poll::value);
  logged[SensorUse::energy] = energy_used(device.energy, log);
  if (logged[SensorUse::energy].size() < 2 && logged[SensorUse::power].size() < 2) {
    if (log.notes.size() < 16) {
      log.notes.push_back({"meter_device_unread",
                           fmt::format("The power log has fewer than two readings of {}, which is "
                                       "left out of the totals.",
                                       label_of(device.identity))});
    }
    return;
  }
  logged.uuid = device.identity[uuid_part];
  logged.bus = device.identity[bus_part];
  logged.name = device.identity[name_part];
  const std::string_view index = device.identity[index_part];
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(index.begin(), index.end(), number);
  if (error == std::errc{} && end == index.end()) logged.index = number;
  log.devices.push_back(std::move(logged));
}

bool has_meter(const Table& table) {
  return !table.energy.empty() || best_power(table).known() > 0;
}

}  // namespace

void add_devices(std::vector<Table> tables, bool times_are_coarse, MeterLog& log) {
  // Those that say most of their device come first, so that the vague are judged against them all.
  std::ranges::stable_sort(tables, {}, [](const Table& table) {
    return std::ranges::count_if(table.identity, &std::string::empty);
  });
  std::vector<Device> devices;
  for (Table& table : tables) {
    // A GPU that is lost gives rows that say neither which it is nor what it draws.
    if (!has_meter(table) && std::ranges::all_of(table.identity, &std::string::empty)) continue;
    Device& device = device_of(table, devices);
    add_table(std::move(table), device, times_are_coarse, log);
  }
  for (Device& device : devices) finish_device(std::move(device), log);
  std::ranges::stable_sort(log.devices, {}, [](const LoggedDevice& device) {
    return std::tie(device.index, device.bus, device.uuid, device.name);
  });
}

}  // namespace wattline::meter
