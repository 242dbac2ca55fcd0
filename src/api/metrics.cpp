// The functions of c/metrics.h.
#include "api/instruments.h"
#include "probe/registry.h"

using namespace wattline;

namespace wattline::api {
namespace {

constexpr std::size_t most_help_bytes = 1'024;

std::string metric_text(const char* text, std::size_t most_bytes, const char* what) {
  const std::string_view whole = probe::bounded(text);
  if (whole.size() <= most_bytes) return std::string(whole);
  throw Error(std::string(what) + " may have at most " + std::to_string(most_bytes) + " bytes");
}

Measurement measured(InstrumentKind kind, std::uint32_t id) {
  known_instrument(kind, id);
  probe::Process* process = probe::Process::current();
  return process ? process->instruments().read(kind, id) : Measurement{};
}

template <typename Number>
void add_to_counter(wattline_counter counter, Number amount) {
  if (ThreadState* thread = this_thread_if(is_amount(amount))) {
    thread->cells().count(counter.id, amount);
  }
}

template <typename Number>
void add_to_histogram(wattline_histogram histogram, Number value) {
  ThreadState* thread = this_thread_if(is_amount(value));
  if (channel::SpreadCell* cell = thread ? thread->cells().histogram(histogram.id) : nullptr) {
    thread->cells().add(InstrumentKind::histogram, histogram.id, *cell, value);
  }
}

// A writer that finds another at work may as well have come just before it.
void store_info(channel::InfoText& info, std::string_view text) {
  std::uint32_t version = info.version & ~1U;
  if (!info.version.compare_exchange_strong(version, version + 1)) return;
  // Relaxed: the changes of `version` enclose them.
  for (std::size_t at = 0; at < std::min(text.size() + 1, info.bytes.size()); ++at) {
    info.bytes[at].store(at < text.size() ? text[at] : '\0', std::memory_order_relaxed);
  }
  info.version = std::max(version + 2, 2U);
}

}  // namespace

std::uint32_t register_instrument(InstrumentKind kind, const wattline_metric_options* options) {
  const auto given = read_sized(options, "options");
  Instrument instrument{kind, std::string(required_text(given.name, "name"))};
  if (instrument.name.empty()) throw Error("name must not be empty");
  if (kind != InstrumentKind::kernel) {
    instrument.name = metric_text(given.name, limits::track_name_bytes, "a metric's name");
    instrument.unit = metric_text(given.unit, limits::track_name_bytes, "unit");
    instrument.help = metric_text(given.help, most_help_bytes, "help");
  }
  instrument.dimensions = read_dimensions(given.dimensions, given.dimension_count);
  return probe::instrument_id(instrument);
}

const Instrument& known_instrument(InstrumentKind kind, std::uint32_t id) {
  if (const Instrument* known = probe::find_instrument(kind, id)) return *known;
  throw Refusal(WATTLINE_INVALID_HANDLE,
                "the handle of the " +
                    std::string(instrument_kind_names[static_cast<std::size_t>(kind)]) +
                    " is null or unknown");
}

wattline_distribution distribution_of(const Measurement& all) {
  return {0,
          all.buckets.count(),
          all.sum.value(),
          all.min,
          all.max,
          all.quantile(500),
          all.quantile(900),
          all.quantile(990),
          all.quantile(999)};
}

}  // namespace wattline::api

wattline_status wattline_counter_get(const wattline_metric_options* options,
                                     wattline_counter* counter) {
  WATTLINE_FORWARD(wattline_counter_get, options, counter);
  return api::get_instrument(InstrumentKind::counter, options, counter);
}

void wattline_counter_add(wattline_counter counter, int64_t amount) {
  WATTLINE_FORWARD(wattline_counter_add, counter, amount);
  api::add_to_counter(counter, amount);
}

void wattline_counter_add_real(wattline_counter counter, double amount) {
  WATTLINE_FORWARD(wattline_counter_add_real, counter, amount);
  api::add_to_counter(counter, amount);
}

wattline_status wattline_counter_read(wattline_counter counter, double* total) {
  WATTLINE_FORWARD(wattline_counter_read, counter, total);
  return api::call([&] {
    api::required(total, "total") = api::measured(InstrumentKind::counter, counter.id).sum.value();
  });
}

wattline_status wattline_gauge_get(const wattline_metric_options* options, wattline_gauge* gauge) {
  WATTLINE_FORWARD(wattline_gauge_get, options, gauge);
  return api::get_instrument(InstrumentKind::gauge, options, gauge);
}

void wattline_gauge_set(wattline_gauge gauge, double value) {
  WATTLINE_FORWARD(wattline_gauge_set, gauge, value);
  if (channel::Root* root = api::root_if(std::isfinite(value), InstrumentKind::gauge, gauge.id)) {
    // Relaxed: a gauge orders nothing.
    root->gauge.store(value, std::memory_order_relaxed);
  }
}

void wattline_gauge_add(wattline_gauge gauge, double change) {
  WATTLINE_FORWARD(wattline_gauge_add, gauge, change);
  channel::Root* root = api::root_if(std::isfinite(change), InstrumentKind::gauge, gauge.id);
  if (!root) return;
  double before = root->gauge;
  double after = 0;
  do {
    after = std::isnan(before) ? change : before + change;
    if (!std::isfinite(after)) return api::count(Loss::invalid_calls);
  } while (!root->gauge.compare_exchange_weak(before, after));
}

wattline_status wattline_gauge_read(wattline_gauge gauge, double* value) {
  WATTLINE_FORWARD(wattline_gauge_read, gauge, value);
  return api::call([&] {
    double& place = api::required(value, "value");
    const std::optional<double> set = api::measured(InstrumentKind::gauge, gauge.id).gauge;
    if (!set) throw api::Refusal(WATTLINE_UNAVAILABLE, "the gauge has not been set");
    place = *set;
  });
}

wattline_status wattline_info_get(const wattline_metric_options* options, wattline_info* info) {
  WATTLINE_FORWARD(wattline_info_get, options, info);
  return api::get_instrument(InstrumentKind::info, options, info);
}

void wattline_info_set(wattline_info info, const char* text) {
  WATTLINE_FORWARD(wattline_info_set, info, text);
  channel::Root* root = api::root_if(text != nullptr, InstrumentKind::info, info.id);
  if (root) api::store_info(root->info, api::cut_text(probe::bounded(text), limits::info_bytes));
}

wattline_status wattline_histogram_get(const wattline_metric_options* options,
                                       wattline_histogram* histogram) {
  WATTLINE_FORWARD(wattline_histogram_get, options, histogram);
  return api::get_instrument(InstrumentKind::histogram, options, histogram);
}

void wattline_thread_histogram_record(wattline_thread* thread, wattline_histogram histogram,
                                      int64_t value) {
  api::ThreadState* state = api::ready(thread);
  if (!state || !state->cells().try_histogram(histogram.id, value)) [[unlikely]] {
    wattline_histogram_record(histogram, value);
  }
}

[[gnu::noinline]] void wattline_histogram_record(wattline_histogram histogram, int64_t value) {
  WATTLINE_FORWARD(wattline_histogram_record, histogram, value);
  api::add_to_histogram(histogram, value);
}

void wattline_histogram_record_real(wattline_histogram histogram, double value) {
  WATTLINE_FORWARD(wattline_histogram_record_real, histogram, value);
  api::add_to_histogram(histogram, value);
}

wattline_status wattline_histogram_read(wattline_histogram histogram,
                                        wattline_distribution* distribution) {
  WATTLINE_FORWARD(wattline_histogram_read, histogram, distribution);
  return api::call([&] {
    const Measurement all = api::measured(InstrumentKind::histogram, histogram.id);
    api::write_sized(distribution, api::distribution_of(all), "distribution");
  });
}
