// Metrics of the kernels that a program times itself.
#include "bind.h"
#include "handle.h"
#include "measure.h"
#include "span.h"

namespace wattline::python {
namespace {

struct Kernel : Handle<wattline_kernel> {};

// The fields that wattline.KernelMetrics holds as they are.
template <class Visit>
void visit_numbers(wattline_kernel_metrics& metrics, Visit visit) {
#define WATTLINE_VISIT(field) visit(#field, metrics.field)
  WATTLINE_VISIT(execution_count);
  WATTLINE_VISIT(successful_executions);
  WATTLINE_VISIT(failed_executions);
  WATTLINE_VISIT(total_execution_time_ns);
  WATTLINE_VISIT(average_latency_ns);
  WATTLINE_VISIT(min_latency_ns);
  WATTLINE_VISIT(max_latency_ns);
  WATTLINE_VISIT(p50_latency_ns);
  WATTLINE_VISIT(p90_latency_ns);
  WATTLINE_VISIT(p99_latency_ns);
  WATTLINE_VISIT(throughput_messages_per_second);
  WATTLINE_VISIT(total_memory_allocated_bytes);
  WATTLINE_VISIT(total_memory_deallocated_bytes);
  WATTLINE_VISIT(current_memory_usage_bytes);
  WATTLINE_VISIT(peak_memory_usage_bytes);
  WATTLINE_VISIT(total_messages_processed);
#undef WATTLINE_VISIT
}

nb::object from_kernel_metrics(wattline_kernel_metrics& metrics) {
  nb::dict fields;
  fields["kernel_id"] = from_text(metrics.kernel_id);
  visit_numbers(metrics, [&](const char* name, auto number) { fields[name] = number; });
  if (metrics.has_energy) fields["energy_j"] = metrics.energy_j;
  fields["collection_timestamp"] = from_moment(metrics.collection_timestamp);
  return from_package("KernelMetrics")(**fields);
}

template <class Read>
nb::object kernel_snapshot(Read read) {
  wattline_kernel_metrics metrics{.size = sizeof metrics};
  check(read(&metrics));
  return from_kernel_metrics(metrics);
}

nb::object kernel_metrics_text(nb::handle snapshot) {
  const nb::object id = snapshot.attr("kernel_id"), energy = snapshot.attr("energy_j");
  wattline_kernel_metrics metrics{.size = sizeof metrics,
                                  .has_energy = !energy.is_none(),
                                  .kernel_id = to_text(id, "kernel_id")};
  if (metrics.has_energy) metrics.energy_j = to_real(energy, "energy_j");
  visit_numbers(metrics, [&]<class Number>(const char* name, Number& number) {
    if (!nb::try_cast(snapshot.attr(name), number)) {
      fail(PyExc_ValueError, "%s is no number in its range", name);
    }
  });
  return from_owned_text(wattline_kernel_metrics_text(&metrics));
}

Kernel get_kernel(nb::handle name, nb::handle dimensions) {
  auto kernel = get_metric<Kernel>(wattline_kernel_get, name, dimensions, nb::none(), nb::none());
  kernel.call = nb::make_tuple(nb::none(), "kernel", name, frozen(dimensions));
  return kernel;
}

nb::list list_kernels() {
  nb::list all;
  Kernel kernel;
  for (size_t index = 0; wattline_kernel_at(index, &kernel.c) == WATTLINE_OK; ++index) {
    wattline_kernel_metrics metrics{.size = sizeof metrics};
    check(wattline_kernel_read(kernel.c, &metrics));
    kernel.name = from_text(metrics.kernel_id);
    all.append(nb::cast(kernel, nb::rv_policy::copy));
  }
  return all;
}

void record_execution(const Kernel& kernel, nb::handle duration_ns, nb::handle success) {
  const int64_t checked_ns = to_nanoseconds(duration_ns, "duration_ns");
  const bool has_succeeded = to_bool(success, "success");
  resume_task();
  wattline_kernel_record(kernel.c, checked_ns, has_succeeded);
}

}  // namespace

void bind_kernels(nb::module_& module) {
  bind_handle<Kernel>(module, "Kernel", "A kernel that the program times itself.")
      .def("record", record_execution, arg("duration_ns"), arg("success") = true)
      .def(
          "time", [](nb::pointer_and_handle<Kernel> self) { return timing_of(self.h, self.p->c); },
          "Records a block as an execution, which has failed if it raises.")
      .def(
          "allocated",
          [](const Kernel& self, nb::handle bytes) {
            wattline_kernel_allocated(self.c, to_integer(bytes, "bytes", 0));
          },
          arg("bytes"))
      .def(
          "freed",
          [](const Kernel& self, nb::handle bytes) {
            wattline_kernel_freed(self.c, to_integer(bytes, "bytes", 0));
          },
          arg("bytes"))
      .def(
          "messages",
          [](const Kernel& self, nb::handle count) {
            wattline_kernel_messages(self.c, to_integer(count, "count", 0));
          },
          arg("count") = 1, "Counts messages that a persistent kernel has served.")
      .def(
          "energy",
          [](const Kernel& self, nb::handle joules) {
            wattline_kernel_energy(self.c, to_nonnegative_real(joules, "joules"));
          },
          arg("joules"), "Adds energy above idle that the program has measured for it.")
      .def(
          "metrics",
          [](const Kernel& self) {
            return kernel_snapshot([&](auto* out) { return wattline_kernel_read(self.c, out); });
          },
          "A snapshot since its first use or its last reset.")
      .def(
          "reset",
          [](const Kernel& self) {
            return kernel_snapshot([&](auto* out) { return wattline_kernel_reset(self.c, out); });
          },
          "Starts the snapshots from zero, and returns the one that ends here.");
  module.def("kernel", get_kernel, arg("name"), arg("dimensions") = nb::none(),
             "The same name and dimensions give the same one.");
  module.def("kernels", list_kernels, "This process's kernels, oldest first.");
  module.def(
      "all_kernel_metrics", [] { return kernel_snapshot(wattline_all_kernels_read); },
      "One snapshot of all kernels together.");
  module.def(
      "reset_kernel_metrics", [] { return kernel_snapshot(wattline_all_kernels_reset); },
      "Resets every kernel, and returns the snapshot of all together that ends here.");
  module.def("kernel_metrics_text", kernel_metrics_text, arg("metrics"));
}

}  // namespace wattline::python
