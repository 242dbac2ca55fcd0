// The program's own metrics, as Prometheus reads them.
#include "api/exposition.h"

#include "api/hot.h"
#include "channel/reader.h"
#include "formats/prometheus/text.h"
#include "probe/registry.h"

namespace wattline::api {
namespace {

constinit std::atomic<DerivedSeries (*)()> derived_source{nullptr};

void add_span_totals(probe::Process& process, prometheus::Exposition& exposition) {
  const auto totals = channel::Reader(process.writer().view()).totals();
  for (std::size_t label = 0; label < totals.size(); ++label) {
    if (totals[label].count == 0) continue;
    const probe::KnownName* name = probe::labels.by_id(label);
    exposition.spans.push_back({std::string(name ? name->text() : "(other)"),
                                std::string(name ? probe::name_of_domain(name->domain) : ""),
                                totals[label].count, totals[label].total_ns});
  }
}

std::string prometheus_text() {
  catch_up();
  probe::Process* process = probe::Process::current();
  prometheus::Exposition exposition;
  for (const auto& [each, id] : probe::all_instruments()) {
    exposition.series.push_back(
        {*each, process ? process->instruments().read(each->kind, id) : Measurement{}});
  }
  if (const auto source = derived_source.load()) {
    for (auto& [instrument, measurement] : source()) {
      exposition.series.push_back({std::move(instrument), std::move(measurement)});
    }
  }
  if (process) add_span_totals(*process, exposition);
  exposition.losses = probe::losses_so_far();
  return prometheus::render(exposition);
}

}  // namespace

void expose_also(DerivedSeries (*source)()) noexcept { derived_source = source; }

}  // namespace wattline::api

char* wattline_prometheus_text() {
  WATTLINE_FORWARD(wattline_prometheus_text);
  return wattline::api::call_for_text(wattline::api::prometheus_text);
}
