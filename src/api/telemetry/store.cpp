#include "api/telemetry/store.h"

#include "channel/clock.h"

namespace wattline::api::telemetry {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view other = "(other)";
constexpr std::string_view other_kind = "(other)\0(other)"sv;

struct OwnKind {
  std::string_view category;
  std::string_view name;
};
constexpr OwnKind timing_kind{"performance", "timing"};
constexpr OwnKind allocation_kind{"resource", "allocation"};
constexpr OwnKind release_kind{"resource", "release"};
constexpr OwnKind error_kind{"error", "error"};
constexpr std::size_t own_kinds = 4;

// A key of two names that have been cut, without an allocation.
class Key {
 public:
  Key(std::string_view first, std::string_view last) : size_(first.size() + 1 + last.size()) {
    char* end = std::ranges::copy(first, bytes_.data()).out;
    *end = '\0';
    std::ranges::copy(last, end + 1);
  }
  operator std::string_view() const { return {bytes_.data(), size_}; }

 private:
  std::size_t size_;
  std::array<char, 2 * limits::telemetry::name_bytes + 1> bytes_;
};

std::string key_of(OwnKind kind) { return std::string(Key(kind.category, kind.name)); }

double as_number(const decltype(Property::value)& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* boolean = std::get_if<bool>(&value)) return *boolean;
  return std::get<double>(value);
}

}  // namespace

Store::Store(std::string name, std::size_t events_kept)
    : contents_{std::move(name), EventRing(events_kept)},
      timings_(contents_.event_totals[key_of(timing_kind)]),
      allocations_(contents_.event_totals[key_of(allocation_kind)]),
      releases_(contents_.event_totals[key_of(release_kind)]),
      errors_(contents_.event_totals[key_of(error_kind)]) {}

template <typename Row>
typename Rows<Row>::value_type& Store::row(Rows<Row>& rows, std::string_view key,
                                           std::string_view other_key, std::size_t most) {
  auto found = rows.find(key);
  if (found == rows.end() && rows.size() >= most) {
    ++contents_.series_over_limit;
    count(Loss::series_over_limit);
    found = rows.find(key = other_key);
  }
  return found != rows.end() ? *found : *rows.try_emplace(std::string(key)).first;
}

[[gnu::noinline]] void Store::keep(const EventWriter& event, std::uint64_t& total, bool is_other) {
  contents_.events.add(channel::read_system_clock(CLOCK_REALTIME), event.bytes());
  ++total;
  if (!is_mirroring()) return;
  EventView view(event.bytes());
  // Or one object's flood of names would use up those of the whole process.
  if (is_other) view.category = view.name = other_kind.data();
  mirror_event(name(), view);
}

void Store::count_cuts(const Cutter& cutter) {
  if (cutter.cuts == 0) return;
  contents_.names_cut += cutter.cuts;
  count(Loss::names_cut, cutter.cuts);
}

void Store::record_event(std::string_view category, std::string_view event_name,
                         const std::vector<Property>& properties) {
  Cutter cutter;
  EventWriter event(category, event_name, cutter);
  for (const Property& property : properties) event.add(property);
  auto& [kind, total] =
      row(contents_.event_totals, event.kind(), other_kind, limits::telemetry::rows + own_kinds);
  keep(event, total, kind == other_kind);
  count_cuts(cutter);
}

void Store::record_metric(Property metric) {
  Cutter cutter;
  auto& [key, kept] = row(contents_.metrics, cutter.name(metric.name), other);
  if (auto* text = std::get_if<std::string>(&metric.value)) {
    text->resize(cutter.text(*text).size());
    text->shrink_to_fit();
  }
  kept.value = std::move(metric.value);
  count_cuts(cutter);
  if (!is_mirroring()) return;
  if (const auto* text = std::get_if<std::string>(&kept.value)) {
    if (!kept.series.text) kept.series.text = text_series(name(), key.c_str());
    wattline_info_set(*kept.series.text, text->c_str());
  } else {
    if (!kept.series.number) kept.series.number = number_series(name(), key.c_str());
    wattline_gauge_set(*kept.series.number, as_number(kept.value));
  }
}

// Flattened, as are those below, so that the fixed parts of the event become plain stores.
[[gnu::flatten]] void Store::record_timing(std::string_view operation, Nanos duration,
                                           bool success) {
  Cutter cutter;
  operation = cutter.name(operation);
  auto& [key, timing] = row(contents_.timings, operation, other);
  timing.durations.add(duration);
  timing.failures += !success;

  EventWriter event(timing_kind.category, timing_kind.name, cutter);
  event.add_text("operation", operation);
  event.add_integer("duration_ns", duration);
  event.add_boolean("success", success);
  keep(event, timings_);
  count_cuts(cutter);
  if (!is_mirroring()) return;
  if (!timing.series) timing.series = timing_series(name(), key.c_str());
  wattline_histogram_record(timing.series->durations, duration);
  // Adding 0 shows that none has failed.
  wattline_counter_add(timing.series->failures, !success);
}

// Brings a type's gauge up to date and gives its series. Null at level off.
const ResourceSeries* Store::mirrored(wattline_resource_type type) {
  if (!is_mirroring()) return nullptr;
  auto& [totals, series] = contents_.resources[type];
  if (!series) series = resource_series(name(), type);
  wattline_gauge_set(series->current_bytes, static_cast<double>(totals.current_bytes));
  return &*series;
}

[[gnu::flatten]] void Store::record_allocation(wattline_resource_type type, std::int64_t bytes,
                                               bool success) {
  wattline_telemetry_resource& totals = contents_.resources[type].totals;
  ++(success ? totals.allocations : totals.failures);
  if (success) {
    accumulate(totals.allocated_bytes, bytes);
    accumulate(totals.current_bytes, bytes);
    totals.peak_bytes = std::max(totals.peak_bytes, totals.current_bytes);
  }

  Cutter cutter;
  EventWriter event(allocation_kind.category, allocation_kind.name, cutter);
  event.add_text("type", resource_type_names[type]);
  event.add_integer("bytes", bytes);
  event.add_boolean("success", success);
  keep(event, allocations_);
  if (const ResourceSeries* series = mirrored(type)) {
    wattline_counter_add(success ? series->allocations : series->failures, 1);
    if (success) wattline_counter_add(series->allocated_bytes, bytes);
  }
}

[[gnu::flatten]] void Store::record_release(wattline_resource_type type, std::int64_t bytes) {
  wattline_telemetry_resource& totals = contents_.resources[type].totals;
  ++totals.releases;
  accumulate(totals.released_bytes, bytes);
  totals.current_bytes -= std::min(bytes, totals.current_bytes);

  Cutter cutter;
  EventWriter event(release_kind.category, release_kind.name, cutter);
  event.add_text("type", resource_type_names[type]);
  event.add_integer("bytes", bytes);
  keep(event, releases_);
  if (const ResourceSeries* series = mirrored(type)) {
    wattline_counter_add(series->releases, 1);
    wattline_counter_add(series->released_bytes, bytes);
  }
}

[[gnu::flatten]] void Store::record_error(std::string_view component, wattline_error_code code,
                                          std::optional<NativeError> native,
                                          std::string_view message) {
  Cutter cutter;
  component = cutter.name(component);
  message = cutter.text(message);
  const char* code_name = error_code_names[code];
  auto& [key, error] = row(contents_.errors, Key(component, code_name), Key(other, code_name));
  error.code = code;
  ++error.count;
  error.message = message;
  if (native) error.native = native;

  EventWriter event(error_kind.category, error_kind.name, cutter);
  event.add_text("component", component);
  event.add_text("code", code_name);
  event.add_text("message", message);
  if (native) {
    event.add_text("domain", error_domain_names[native->domain]);
    event.add_integer("native_code", native->code);
  }
  keep(event, errors_);
  count_cuts(cutter);
  if (!is_mirroring()) return;
  if (!error.series) error.series = error_series(name(), key.c_str(), code);
  wattline_counter_add(*error.series, 1);
}

}  // namespace wattline::api::telemetry
