// The data of one telemetry object, in bounded memory. It has no lock of its own.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "api/telemetry/codes.h"
#include "api/telemetry/events.h"
#include "api/telemetry/mirror.h"
#include "model/histogram.h"

namespace wattline::api::telemetry {

struct TextHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const {
    return std::hash<std::string_view>()(text);
  }
};

// A key of two parts has a NUL between them.
template <typename Row>
using Rows = std::unordered_map<std::string, Row, TextHash, std::equal_to<>>;

struct MetricRow {
  decltype(Property::value) value;
  MetricSeries series;
};

struct TimingRow {
  Histogram durations;
  std::uint64_t failures = 0;
  std::optional<TimingSeries> series;
};

struct ResourceRow {
  wattline_telemetry_resource totals{};
  std::optional<ResourceSeries> series;
};

struct ErrorRow {
  wattline_error_code code = WATTLINE_ERROR_UNKNOWN;
  std::uint64_t count = 0;
  std::string message;
  std::optional<NativeError> native;
  std::optional<wattline_counter> series;
};

struct Contents {
  std::string name;
  EventRing events;
  Rows<std::uint64_t> event_totals;  // By category and name. Those of our own kinds may be 0.
  Rows<MetricRow> metrics;
  Rows<TimingRow> timings;
  std::array<ResourceRow, resource_type_names.size()> resources;
  Rows<ErrorRow> errors;  // By component and the code's name.
  std::uint64_t series_over_limit = 0;
  std::uint64_t names_cut = 0;
};

// Its arguments are valid, but may be too long.
class Store {
 public:
  Store(std::string name, std::size_t events_kept);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  void record_event(std::string_view category, std::string_view name,
                    const std::vector<Property>& properties);
  void record_metric(Property metric);
  void record_timing(std::string_view operation, Nanos duration, bool success);
  void record_allocation(wattline_resource_type type, std::int64_t bytes, bool success);
  void record_release(wattline_resource_type type, std::int64_t bytes);
  void record_error(std::string_view component, wattline_error_code code,
                    std::optional<NativeError> native, std::string_view message);

  [[nodiscard]] const Contents& contents() const { return contents_; }

 private:
  template <typename Row>
  typename Rows<Row>::value_type& row(Rows<Row>& rows, std::string_view key, std::string_view other,
                                      std::size_t most = limits::telemetry::rows);
  void keep(const EventWriter& event, std::uint64_t& total, bool is_other = false);
  void count_cuts(const Cutter& cutter);
  const ResourceSeries* mirrored(wattline_resource_type type);
  [[nodiscard]] const char* name() const { return contents_.name.c_str(); }

  Contents contents_;
  // Among the totals from the start, so that no flood of names crowds them out.
  std::uint64_t& timings_;
  std::uint64_t& allocations_;
  std::uint64_t& releases_;
  std::uint64_t& errors_;
};

}  // namespace wattline::api::telemetry
