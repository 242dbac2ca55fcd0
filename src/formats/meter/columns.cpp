#include "formats/meter/columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <string>

#include "formats/meter/bounds.h"
#include "formats/meter/cells.h"
#include "formats/meter/messages.h"
#include "formats/meter/timestamps.h"
#include "model/error.h"

namespace wattline::meter {
namespace {

constexpr std::string_view separators = ",;\t|";

struct Spelling {
  std::string_view key;
  Field field;
  double scale = 1;  // Where the header names no unit. Zero if it must.
};

constexpr auto spellings = std::to_array<Spelling>({
    {"timens", Field::time_ns},
    {"timestamp", Field::timestamp},
    {"uuid", Field::uuid},
    {"gpuuuid", Field::uuid},
    {"pcibusid", Field::bus},
    {"gpubusid", Field::bus},
    {"serial", Field::serial},
    {"gpuserial", Field::serial},
    {"index", Field::index},
    {"gpuindex", Field::index},
    {"name", Field::name},
    {"gpuname", Field::name},
    {"powerdrawinstant", Field::instant_power},
    {"powerdraw", Field::drawn_power},
    {"powerdrawaverage", Field::average_power},
    {"power", Field::meter_power, 0},
    {"energy", Field::energy, 0},
    {"totalenergyconsumption", Field::energy, 1e-3},
    {"utilizationgpu", Field::utilization},
    {"clockscurrentsm", Field::sm_clock},
    {"clockssm", Field::sm_clock},
    {"clockscurrentgraphics", Field::graphics_clock},
    {"clocksgr", Field::graphics_clock},
    {"temperaturegpu", Field::temperature},
    {"reasonsactive", Field::throttle_mask},
    {"reasonsswpowercap", Field::power_cap},
    {"reasonsswthermalslowdown", Field::thermal},
    {"reasonshwthermalslowdown", Field::hardware_thermal},
    {"reasonshwpowerbrakeslowdown", Field::power_brake},
    {"reasonshwslowdown", Field::hardware_slowdown},
});

// Without case or punctuation, which spreadsheets and data frames change.
std::string key_of(std::string_view name) {
  std::string key;
  for (const char each : name) {
    if (is_letter(each) || is_digit(each) || (each & 0x80)) key += lowered(each);
  }
  for (const std::string_view family : {"clocksthrottle", "clocksevent"}) {
    if (key.starts_with(family)) key.erase(0, family.size());
  }
  return key;
}

void add_column(Layout& layout, const Line& line, std::string_view name, std::size_t position) {
  const std::string key = key_of(name);
  for (const Spelling& spelling : spellings) {
    if (!key.starts_with(spelling.key)) continue;
    const std::string_view unit = std::string_view(key).substr(spelling.key.size());
    const double scale = unit.empty() ? spelling.scale : scale_of(spelling.field, unit).value_or(0);
    if (scale == 0) continue;
    // Two devices' logs may have been pasted side by side.
    const bool is_meter = spelling.field >= Field::instant_power && spelling.field <= Field::energy;
    if (is_meter && layout[spelling.field]) {
      throw Error(
          fmt::format("line {} has a second column like {}. Keep one, or give each device rows of "
                      "its own and a column named index.",
                      line.number, excerpt(name)));
    }
    // The later of two wins, since a data frame puts its own index first.
    layout[spelling.field] = Column{position, scale};
    return;
  }
}

bool is_bus_id(std::string_view cell) {
  return cell.size() == 16 && cell[8] == ':' && cell[11] == ':' && cell[14] == '.';
}

}  // namespace

std::optional<double> scale_of(Field field, std::string_view unit) {
  if (field >= Field::instant_power && field <= Field::meter_power) {
    if (is_word(unit, "w") || is_word(unit, "watts")) return 1;
    if (is_word(unit, "mw")) return 1e-3;
    if (is_word(unit, "kw")) return 1e3;
  } else if (field == Field::energy) {
    if (is_word(unit, "j")) return 1;
    if (is_word(unit, "mj")) return 1e-3;
    if (is_word(unit, "uj")) return 1e-6;
  } else if (field == Field::sm_clock || field == Field::graphics_clock) {
    if (is_word(unit, "mhz")) return 1;
  } else if (field == Field::temperature) {
    if (is_word(unit, "c") || is_word(unit, "°c")) return 1;
  } else if (field == Field::utilization) {
    if (unit == "%") return 1;
  }
  return std::nullopt;
}

std::optional<Header> read_header(const Line& line) {
  std::optional<Header> partial;
  Cells cells;
  for (const char separator : separators) {
    split(line, separator, cells);
    Layout layout{.separator = separator, .width = cells.size()};
    for (std::size_t at = 0; at < cells.size(); ++at) add_column(layout, line, cells[at], at);
    const bool has_time = layout[Field::time_ns] || layout[Field::timestamp];
    const bool has_meter =
        layout[Field::energy] ||
        std::ranges::any_of(power_fields, [&](Field field) { return layout[field].has_value(); });
    if (has_time && has_meter) return Header{layout};
    if (has_time) partial = {.lacks = "power or energy (power.draw, power_w or energy_mj)"};
    if (has_meter) partial = {.lacks = "time (timestamp or time_ns)"};
  }
  return partial;
}

std::optional<Layout> layout_by_units(const Line& line) {
  Cells cells;
  split(line, ',', cells);
  Layout layout{.width = cells.size(), .has_header = false};
  for (std::size_t at = 0; at < cells.size(); ++at) {
    const std::string_view cell = cells[at];
    const std::optional<Field> field = is_nvidia_timestamp(cell)  ? Field::timestamp
                                       : cell.ends_with(" W")     ? Field::drawn_power
                                       : cell.starts_with("GPU-") ? Field::uuid
                                       : is_bus_id(cell)          ? Field::bus
                                                                  : std::optional<Field>();
    if (!field) continue;
    if (layout[*field]) return std::nullopt;
    layout[*field] = Column{at};
  }
  if (!layout[Field::timestamp] || !layout[Field::drawn_power]) return std::nullopt;
  return layout;
}

bool index_numbers_rows(const Layout& layout, std::string_view rows) {
  if (!layout[Field::index]) return false;
  const std::size_t position = layout[Field::index]->position;
  std::set<std::string_view> seen;
  Cells cells;
  for (std::size_t lines = 0; lines <= 2 * limits::devices; ++lines) {
    const std::size_t end = rows.find_first_of("\r\n");
    if (end == std::string_view::npos) break;
    split_quietly(rows.substr(0, end), layout.separator, cells);
    rows.remove_prefix(end + 1);
    const bool has_index = position < cells.size() && !cells[position].empty();
    if (has_index && !seen.insert(cells[position]).second) return false;
  }
  constexpr std::size_t most_in_one_poll = 32;
  return seen.size() > most_in_one_poll;
}

std::size_t start_of_appended_header(std::string_view text) {
  std::size_t start = std::string_view::npos;
  for (const std::string_view first : {"timestamp", "time_ns", "index", "name", "uuid", "serial",
                                       "pci.", "power", "energy", "utilization", "pstate"}) {
    start = std::min(start, text.find(first));
  }
  if (start == std::string_view::npos) return 0;
  // A cut row has a cell that begins with a digit. Names of columns do not.
  for (std::size_t at = 0; at < start; ++at) {
    if (is_digit(text[at]) && (at == 0 || trimmed(text.substr(0, at)).ends_with(','))) return start;
  }
  return 0;
}

}  // namespace wattline::meter
