// Chooses the devices whose trends are drawn, and states their bins for assets/charts.js.
#include <fmt/core.h>

#include <cmath>
#include <map>
#include <set>

#include "formats/html/sections.h"
#include "formats/text/condition.h"
#include "formats/text/units.h"
#include "model/estimates.h"
#include "model/job.h"
#include "model/trends.h"

namespace wattline::html {
namespace {

constexpr std::size_t most_drawn_devices = 16;
constexpr std::size_t most_drawn_bins = 8'192;

struct Drawn {
  std::size_t source;
  const DeviceTrend* trend;
  std::string label;
  bool is_straggler;
  double throttled_ns;
  std::int64_t rank = 0;
};

std::vector<Drawn> devices_with_trends(const Summary& summary) {
  std::multimap<std::size_t, const DeviceSummary*> of_source;
  for (const DeviceSummary& device : summary.devices) of_source.emplace(device.source, &device);
  std::vector<Drawn> all;
  for (std::size_t source = 0; source < summary.sources.size(); ++source) {
    if (!summary.sources[source].trends) continue;
    for (const DeviceTrend& trend : summary.sources[source].trends->devices) {
      const Dimension* rank = nullptr;
      for (auto [at, end] = of_source.equal_range(source); at != end && !rank; ++at) {
        const DeviceSummary& device = *at->second;
        if (device.uuid.empty() ? device.index == trend.work_index : device.uuid == trend.id) {
          rank = find_dimension(device.dimensions, "rank");
        }
      }
      Drawn& drawn = all.emplace_back(Drawn{source, &trend, "", false, 0});
      drawn.label =
          SensedDevice{.id = trend.id, .name = trend.name, .index = trend.index, .kind = trend.kind}
              .label();
      if (rank) {
        if (const auto* number = std::get_if<std::int64_t>(&rank->value)) drawn.rank = *number;
        drawn.label += " (rank " + to_string(rank->value) + ")";
      } else if (summary.sources.size() > 1) {
        drawn.label += fmt::format(" (trace {})", source);
      }
      drawn.is_straggler =
          summary.job && std::ranges::any_of(summary.job->stragglers, [&](const Straggler& each) {
            return each.source == source &&
                   (!rank || to_string(rank->value) == std::to_string(each.rank));
          });
      for (const TrendBin& bin : trend.bins) {
        drawn.throttled_ns += bin.throttled_share.value_or(0) * static_cast<double>(trend.bin_ns);
      }
    }
  }
  return all;
}

// Where each source's times count from, on its own clock. Sources that ran together share one time.
class TimeAxis {
 public:
  TimeAxis(const Summary& summary, const std::vector<Drawn>& drawn) : summary_(summary) {
    if (summary.job) {
      for (const ClockFit& clock : summary.job->clocks) clocks_[clock.source] = clock;
    }
    Nanos last_start = 0;
    Nanos first_end = end_of_time;
    for (const Drawn& each : drawn) {
      const SourceSummary& source = summary.sources[each.source];
      first_start_ = std::min(first_start_, aligned(each.source, source.source.start));
      last_start = std::max(last_start, aligned(each.source, source.source.start));
      first_end = std::min(first_end, aligned(each.source, source.status.end));
    }
    is_shared = last_start < first_end;
  }

  [[nodiscard]] double seconds(std::size_t source, Nanos time) const {
    const Nanos since = is_shared ? aligned(source, time) - first_start_
                                  : time - summary_.sources[source].source.start;
    return static_cast<double>(since) / second;
  }

  bool is_shared = false;

 private:
  [[nodiscard]] Nanos aligned(std::size_t source, Nanos time) const {
    const auto clock = clocks_.find(source);
    return clock == clocks_.end() ? time : clock->second.aligned(time);
  }

  const Summary& summary_;
  std::map<std::size_t, ClockFit> clocks_;
  Nanos first_start_ = end_of_time;
};

// Each is null, a value, or the lowest, the mean and the highest.
std::string values_of(const DeviceTrend& trend, std::optional<TrendValue> TrendBin::* figure,
                      double unit) {
  if (std::ranges::none_of(trend.bins, [&](auto& bin) { return bool(bin.*figure); })) return "null";
  const auto spelled = [&](float value) { return fmt::format("{:.4g}", value / unit); };
  std::string json;
  for (const TrendBin& bin : trend.bins) {
    const std::optional<TrendValue>& value = bin.*figure;
    json += json.empty() ? "[" : ",";
    if (!value || !std::isfinite(value->low + value->mean + value->high)) {
      json += "null";
    } else if (spelled(value->low) == spelled(value->high)) {
      json += spelled(value->mean);
    } else {
      json += fmt::format("[{},{},{}]", spelled(value->low), spelled(value->mean),
                          spelled(value->high));
    }
  }
  return json + "]";
}

std::string device_json(const Summary& summary, const Drawn& drawn, const TimeAxis& axis,
                        std::size_t most_bins, std::set<std::uint32_t>& reasons) {
  constexpr double mebibyte = 1 << 20;
  DeviceTrend trend = *drawn.trend;
  trend.coarsen(most_bins);
  std::string shares;
  std::string why;
  for (const TrendBin& bin : trend.bins) {
    if (drawn.throttled_ns == 0) break;
    shares += bin.throttled_share ? fmt::format(",{:.3g}", 100 * *bin.throttled_share) : ",null";
    why += fmt::format(",{}", bin.throttle_reasons);
    reasons.insert(bin.throttle_reasons);
  }
  const SourceSummary& source = summary.sources[drawn.source];
  return fmt::format(
      R"({{"start":{},"end":{},"bin":{},"power":{},"clock":{},"temperature":{},"memory":{},)"
      R"("allocated":{},"reserved":{},"busy":{},"throttled":{},"reasons":{}}})",
      axis.seconds(drawn.source, trend.start),
      axis.seconds(drawn.source, std::min(source.status.end, source.window.to)),
      static_cast<double>(trend.bin_ns) / second, values_of(trend, &TrendBin::watts, 1),
      values_of(trend, &TrendBin::clock_mhz, 1), values_of(trend, &TrendBin::celsius, 1),
      values_of(trend, &TrendBin::memory_bytes, mebibyte),
      values_of(trend, &TrendBin::allocated_bytes, mebibyte),
      values_of(trend, &TrendBin::reserved_bytes, mebibyte),
      values_of(trend, &TrendBin::busy_share, 0.01),
      shares.empty() ? "null" : "[" + shares.substr(1) + "]",
      why.empty() ? "null" : "[" + why.substr(1) + "]");
}

std::string chart_remarks(const Summary& summary, const std::vector<Drawn>& drawn, std::size_t all,
                          const TimeAxis& axis) {
  const auto any_bin = [&](auto has) {
    return std::ranges::any_of(drawn,
                               [&](auto& it) { return std::ranges::any_of(it.trend->bins, has); });
  };
  std::string words = "A line is the mean, the band around it the extremes, and a gap unknown.";
  if (summary.sources.size() > 1) {
    words += axis.is_shared ? " Times count from the first trace's start."
                            : " Times count from each trace's own start.";
  }
  if (drawn.size() < all) {
    words += fmt::format(" {} of {} are drawn: stragglers first, and then the most throttled.",
                         drawn.size(), text::counted(all, "device"));
  }
  if (std::ranges::any_of(summary.sources, [](auto& it) { return bool(it.timeline_start); })) {
    words += " The charts cover only the time of which the recording keeps the timeline.";
  }
  if (sampled_share(summary)) words += " The busy share is of the time that was traced.";
  if (std::ranges::any_of(summary.devices, &DeviceSummary::busy_is_lower_bound) ||
      summary.losses[Loss::dropped_records] > 0) {
    words += " Some work is missing, so the busy share may be low.";
  }
  if (std::ranges::any_of(drawn, [](auto& it) { return it.trend->allocated_is_lower_bound; })) {
    words += " Allocated memory lacks what was held before the trace began.";
  }
  if (!any_bin([](const TrendBin& bin) { return bin.watts || bin.clock_mhz || bin.celsius; })) {
    words +=
        " Power, clocks and temperature are unknown: they need a recording with sensors, or a log "
        "after --meter.";
  }
  return words;
}

}  // namespace

Markup charts(const Summary& summary) {
  std::vector<Drawn> drawn = devices_with_trends(summary);
  if (drawn.empty()) return {};
  const std::size_t all = drawn.size();
  const TimeAxis axis(summary, drawn);
  // Only the first have colours.
  std::ranges::stable_sort(drawn, {}, &Drawn::rank);
  std::ranges::stable_sort(drawn, std::greater{}, [&](const Drawn& each) {
    return std::pair(each.is_straggler, all > 8 ? each.throttled_ns : 0);
  });
  drawn.resize(std::min(all, most_drawn_devices));

  Markup legend;
  std::string json;
  std::set<std::uint32_t> reasons;
  for (const Drawn& each : drawn) {
    legend += tag("button type=button aria-pressed=true", each.label);
    json += (json.empty() ? "" : ",\n") +
            device_json(summary, each, axis, most_drawn_bins / drawn.size(), reasons);
  }
  std::string words = R"("0":"")";
  for (const std::uint32_t each : reasons) {
    if (each != 0) words += fmt::format(R"(,"{}":"{}")", each, text::reasons_in_words(each));
  }
  return tag("div class='panel scripted'",
             tag("div class=tools", tag("div id=legend", legend) +
                                        Markup::raw("<output id=moment></output><button id=unzoom "
                                                    "type=button hidden>Reset zoom</button>")) +
                 tag("div id=charts tabindex=0 role=group aria-label='Charts. The arrow keys move "
                     "the cursor, plus and minus zoom.'",
                     {})) +
         tag("noscript", remark("The charts need scripts. Devices has their totals and peaks.")) +
         remark(chart_remarks(summary, drawn, all, axis)) +
         data_block("trend-data",
                    fmt::format(R"({{"reasons":{{{}}},"devices":[{}]}})", words, json));
}

}  // namespace wattline::html
