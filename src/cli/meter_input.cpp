#include "cli/meter_input.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/energy/log_match.h"
#include "formats/meter/reader.h"
#include "model/error.h"

namespace wattline::cli {
namespace {

// Every machine has a GPU 0, so a match by index says nothing of whose it is.
void check_one_machine_each(const MeterLog& log, const Summary& summary) {
  std::map<std::pair<std::string, std::optional<std::int64_t>>, std::string> machine_of;
  for (const SensedDevice& device : summary.sensed) {
    const std::string& own = summary.sources[device.source].source.machine;
    if (own.empty()) continue;
    const std::string& first = machine_of.try_emplace({device.id, device.index}, own).first->second;
    if (first == own) continue;
    throw Error(fmt::format(
        "traces from {} and {} both match {} of {}. Report each machine's traces with its own log.",
        first, own, device.label(), log.path));
  }
}

}  // namespace

std::shared_ptr<const MeterLog> read_meter_log(const std::string& path) {
  try {
    InputFile file(path);
    auto log = std::make_shared<MeterLog>(meter::read_log(file));
    log->path = path;
    return log;
  } catch (const Error& error) {
    throw Error("cannot read " + path + ": " + error.what());
  }
}

Summary summarize_log(const analysis::Options& options) {
  const MeterLog& log = *options.meter;
  analysis::Analysis analysis(options);
  const energy::Period period = energy::period_of(log);
  const Catalog nothing;
  analysis.set_path(log.path);
  analysis.begin_source({.origin = std::string(meter_origin), .start = period.from}, nothing);
  analysis.end_source({.end = period.to});
  return std::move(analysis).take_summary();
}

void account_for_log(const MeterLog& log, Summary& summary) {
  for (const SourceSummary& source : summary.sources) {
    for (const auto& [code, text] : source.status.notes) {
      const bool is_misfit = code == "meter_outside_trace" || code == "meter_lacks_device";
      if (is_misfit && summary.sensed.empty()) throw Error(text);
    }
  }
  check_one_machine_each(log, summary);
  summary.losses.add(log.losses);
  for (const Note& note : log.notes) summary.sources.front().status.add_note(note);
}

}  // namespace wattline::cli
