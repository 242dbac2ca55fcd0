// The functions of c/kernels.h.
#include <fmt/core.h>

#include "api/instruments.h"
#include "formats/encoding/encoding.h"
#include "formats/text/units.h"
#include "probe/registry.h"

using namespace wattline;

namespace wattline::api {
namespace {

constexpr std::uint32_t all_kernels = 0;

wattline_kernel_metrics kernel_snapshot(std::uint32_t id, bool resets) {
  probe::Process* process = probe::Process::current();
  const auto [all, counted_for] = process ? process->instruments().read_kernel(id, resets)
                                          : probe::Instruments::KernelSnapshot{};
  const KernelUse& use = all.kernel;
  const Histogram times = all.times();
  const auto if_timed = [&](Nanos time) { return times.count() > 0 ? time : 0; };
  const auto messages = static_cast<double>(use.messages);
  return {.has_energy = use.joules.has_value(),
          .kernel_id = id == all_kernels
                           ? "(all)"
                           : known_instrument(InstrumentKind::kernel, id).name.c_str(),
          .execution_count = times.count(),
          .successful_executions = times.count() - use.failed,
          .failed_executions = use.failed,
          .total_execution_time_ns = times.total(),
          .average_latency_ns = times.count() > 0 ? times.mean() : 0,
          .min_latency_ns = if_timed(times.min()),
          .max_latency_ns = if_timed(times.max()),
          .p50_latency_ns = if_timed(times.percentile(50)),
          .p90_latency_ns = if_timed(times.percentile(90)),
          .p99_latency_ns = if_timed(times.percentile(99)),
          .throughput_messages_per_second =
              counted_for > 0 ? messages * second / static_cast<double>(counted_for) : 0,
          .total_memory_allocated_bytes = use.allocated_bytes,
          .total_memory_deallocated_bytes = use.freed_bytes,
          .current_memory_usage_bytes = use.held_bytes,
          .peak_memory_usage_bytes = use.peak_bytes,
          .total_messages_processed = use.messages,
          .energy_j = use.joules.value_or(0),
          .collection_timestamp = channel::read_system_clock(CLOCK_REALTIME)};
}

wattline_status read_kernel(std::optional<wattline_kernel> kernel, wattline_kernel_metrics* metrics,
                            bool resets) {
  return call([&] {
    if (kernel) known_instrument(InstrumentKind::kernel, kernel->id);
    // Before a reset, which cannot be taken back.
    if (metrics || !resets) check_size(metrics, "metrics");
    const auto snapshot = kernel_snapshot(kernel ? kernel->id : all_kernels, resets);
    if (metrics) write_sized(metrics, snapshot, "metrics");
  });
}

// All zeros, and counted, if it cannot be read.
wattline_kernel_metrics given_metrics(const wattline_kernel_metrics* metrics) {
  wattline_kernel_metrics copy{};
  if (call([&] { copy = read_sized(metrics, "metrics"); }) != WATTLINE_OK)
    count(Loss::invalid_calls);
  return copy;
}

template <typename Part, typename Whole>
double ratio(Part part, Whole whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

std::string describe(const wattline_kernel_metrics& it) {
  std::string line = fmt::format("{}: {}", printable(probe::bounded(it.kernel_id)),
                                 text::counted(it.execution_count, "execution"));
  if (it.execution_count > 0) {
    line +=
        fmt::format(" ({} failed) in {}; mean {}, min {}, p99 {}, max {}",
                    text::number(it.failed_executions), text::duration(it.total_execution_time_ns),
                    text::duration(it.average_latency_ns), text::duration(it.min_latency_ns),
                    text::duration(it.p99_latency_ns), text::duration(it.max_latency_ns));
  }
  line += fmt::format("; memory {}, peak {}", text::size(it.current_memory_usage_bytes),
                      text::size(it.peak_memory_usage_bytes));
  if (it.total_messages_processed > 0) {
    line += fmt::format("; {}, {:.1f}/s", text::counted(it.total_messages_processed, "message"),
                        it.throughput_messages_per_second);
  }
  return it.has_energy ? line + "; " + text::joules(it.energy_j) : line;
}

channel::SpreadCell* kernel_cell_if(bool is_valid, wattline_kernel kernel) {
  ThreadState* thread = this_thread_if(is_valid);
  return thread ? thread->cells().kernel(kernel.id, false) : nullptr;
}

}  // namespace
}  // namespace wattline::api

wattline_status wattline_kernel_get(const wattline_metric_options* options,
                                    wattline_kernel* kernel) {
  WATTLINE_FORWARD(wattline_kernel_get, options, kernel);
  return api::get_instrument(InstrumentKind::kernel, options, kernel);
}

wattline_status wattline_kernel_at(size_t index, wattline_kernel* kernel) {
  WATTLINE_FORWARD(wattline_kernel_at, index, kernel);
  return api::call([&] {
    const auto id = static_cast<std::uint32_t>(std::min(index, channel::most_instruments) + 1);
    api::required(kernel, "kernel") = {};
    if (!probe::find_instrument(InstrumentKind::kernel, id)) {
      throw api::Refusal(WATTLINE_UNAVAILABLE, "there is no kernel at that index");
    }
    kernel->id = id;
  });
}

void wattline_thread_kernel_record(wattline_thread* thread, wattline_kernel kernel,
                                   int64_t duration_ns, bool success) {
  api::ThreadState* state = api::ready(thread);
  if (!state || !state->cells().try_kernel(kernel.id, duration_ns, !success)) [[unlikely]] {
    return wattline_kernel_record(kernel, duration_ns, success);
  }
  state->credit_ranges(kernel.id, duration_ns);
}

[[gnu::noinline]] void wattline_kernel_record(wattline_kernel kernel, int64_t duration_ns,
                                              bool success) {
  WATTLINE_FORWARD(wattline_kernel_record, kernel, duration_ns, success);
  api::ThreadState* thread = api::this_thread_if(api::is_amount(duration_ns));
  channel::SpreadCell* cell = thread ? thread->cells().kernel(kernel.id, !success) : nullptr;
  if (cell && thread->cells().add(InstrumentKind::kernel, kernel.id, *cell, duration_ns)) {
    thread->credit_ranges(kernel.id, duration_ns);
  }
}

void wattline_kernel_allocated(wattline_kernel kernel, int64_t bytes) {
  WATTLINE_FORWARD(wattline_kernel_allocated, kernel, bytes);
  if (channel::Root* root = api::root_if(bytes >= 0, InstrumentKind::kernel, kernel.id)) {
    probe::Process::current()->instruments().allocated(*root, bytes);
  }
}

void wattline_kernel_freed(wattline_kernel kernel, int64_t bytes) {
  WATTLINE_FORWARD(wattline_kernel_freed, kernel, bytes);
  if (channel::Root* root = api::root_if(bytes >= 0, InstrumentKind::kernel, kernel.id)) {
    probe::Process::current()->instruments().freed(*root, bytes);
  }
}

void wattline_kernel_messages(wattline_kernel kernel, int64_t count) {
  WATTLINE_FORWARD(wattline_kernel_messages, kernel, count);
  if (channel::SpreadCell* cell = api::kernel_cell_if(count >= 0, kernel)) {
    // Relaxed: it has one writer, and a count orders nothing.
    std::uint64_t total = cell->messages.load(std::memory_order_relaxed);
    accumulate<std::uint64_t>(total, count);
    cell->messages.store(total, std::memory_order_relaxed);
  }
}

void wattline_kernel_energy(wattline_kernel kernel, double joules) {
  WATTLINE_FORWARD(wattline_kernel_energy, kernel, joules);
  if (channel::SpreadCell* cell = api::kernel_cell_if(api::is_amount(joules), kernel)) {
    probe::add_real(cell->joules, joules);
    if (cell->has_joules == 0) cell->has_joules = 1;
  }
}

wattline_status wattline_kernel_read(wattline_kernel kernel, wattline_kernel_metrics* metrics) {
  WATTLINE_FORWARD(wattline_kernel_read, kernel, metrics);
  return api::read_kernel(kernel, metrics, false);
}

wattline_status wattline_all_kernels_read(wattline_kernel_metrics* metrics) {
  WATTLINE_FORWARD(wattline_all_kernels_read, metrics);
  return api::read_kernel(std::nullopt, metrics, false);
}

wattline_status wattline_kernel_reset(wattline_kernel kernel, wattline_kernel_metrics* last) {
  WATTLINE_FORWARD(wattline_kernel_reset, kernel, last);
  return api::read_kernel(kernel, last, true);
}

wattline_status wattline_all_kernels_reset(wattline_kernel_metrics* last) {
  WATTLINE_FORWARD(wattline_all_kernels_reset, last);
  return api::read_kernel(std::nullopt, last, true);
}

double wattline_kernel_success_rate(const wattline_kernel_metrics* metrics) {
  WATTLINE_FORWARD(wattline_kernel_success_rate, metrics);
  const auto it = api::given_metrics(metrics);
  return api::ratio(100 * static_cast<double>(it.successful_executions), it.execution_count);
}

double wattline_kernel_failure_rate(const wattline_kernel_metrics* metrics) {
  WATTLINE_FORWARD(wattline_kernel_failure_rate, metrics);
  const auto it = api::given_metrics(metrics);
  return api::ratio(100 * static_cast<double>(it.failed_executions), it.execution_count);
}

int64_t wattline_kernel_average_memory_per_execution(const wattline_kernel_metrics* metrics) {
  WATTLINE_FORWARD(wattline_kernel_average_memory_per_execution, metrics);
  const auto it = api::given_metrics(metrics);
  if (it.execution_count == 0 || it.total_memory_allocated_bytes < 0) return 0;
  return static_cast<int64_t>(it.total_memory_allocated_bytes / it.execution_count);
}

double wattline_kernel_memory_utilization(const wattline_kernel_metrics* metrics) {
  WATTLINE_FORWARD(wattline_kernel_memory_utilization, metrics);
  const auto it = api::given_metrics(metrics);
  return api::ratio(it.total_memory_deallocated_bytes, it.total_memory_allocated_bytes);
}

char* wattline_kernel_metrics_text(const wattline_kernel_metrics* metrics) {
  WATTLINE_FORWARD(wattline_kernel_metrics_text, metrics);
  return api::call_for_text([&] { return api::describe(api::read_sized(metrics, "metrics")); });
}
