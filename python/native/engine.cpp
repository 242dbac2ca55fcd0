// A serving engine, and its totals.
#include "bind.h"
#include "serving.h"

namespace wattline::python {
namespace {

nb::tuple to_devices(nb::handle devices) {
  if (devices.is_none()) return {};
  if (PyUnicode_Check(devices.ptr())) return nb::make_tuple(devices);
  if (!Py_TYPE(devices.ptr())->tp_iter) fail_type(devices, "devices", "a str or several");
  return nb::tuple(devices);
}

void get_engine(Engine* self, nb::handle model, nb::handle dimensions, nb::handle devices) {
  wattline_engine_options options{.size = sizeof options, .model = to_text(model, "model")};
  if (*options.model == '\0') fail(PyExc_ValueError, "model must not be empty");
  const Dimensions checked(dimensions);
  options.dimensions = checked.data();
  options.dimension_count = checked.size();
  const nb::tuple listed = to_devices(devices);
  std::vector<const char*> uuids;
  for (const nb::handle each : listed) uuids.push_back(to_text(each, "each of devices"));
  options.devices = uuids.data();
  options.device_count = uuids.size();

  Engine engine;
  const wattline_status status = wattline_engine_get(&options, &engine.c);
  check(status, status == WATTLINE_INVALID_ARGUMENT && !uuids.empty() ? "devices" : nullptr);
  engine.name = nb::borrow(model);
  engine.call = nb::make_tuple(model, frozen(dimensions), listed);
  new (self) Engine(std::move(engine));
}

nb::object engine_metrics(const Engine& engine) {
  wattline_engine_metrics all{.size = sizeof all};
  check(wattline_engine_read(engine.c, &all));
  nb::dict fields;
#define WATTLINE_FIELD(field) fields[#field] = if_known(all.field)
  WATTLINE_FIELD(completed);
  WATTLINE_FIELD(cancelled);
  WATTLINE_FIELD(failed);
  WATTLINE_FIELD(unfinished);
  WATTLINE_FIELD(prompt_tokens);
  WATTLINE_FIELD(cached_tokens);
  WATTLINE_FIELD(prefill_tokens);
  WATTLINE_FIELD(output_tokens);
  WATTLINE_FIELD(rejected_tokens);
  WATTLINE_FIELD(redone_tokens);
  WATTLINE_FIELD(pending);
  WATTLINE_FIELD(active);
  WATTLINE_FIELD(prefilling);
  WATTLINE_FIELD(swapped);
  WATTLINE_FIELD(steps);
  WATTLINE_FIELD(ticks);
  WATTLINE_FIELD(preemptions);
  WATTLINE_FIELD(stream_syncs);
  WATTLINE_FIELD(blocking_copies);
  WATTLINE_FIELD(graph_captures);
  WATTLINE_FIELD(graph_replays);
  WATTLINE_FIELD(kv_blocks_free);
  WATTLINE_FIELD(kv_blocks_total);
  WATTLINE_FIELD(state_slots_used);
  WATTLINE_FIELD(state_slots_total);
  WATTLINE_FIELD(prefix_hits);
  WATTLINE_FIELD(prefix_misses);
  WATTLINE_FIELD(prefix_hit_tokens);
#undef WATTLINE_FIELD
  for (const auto& [name, which] : {std::pair{"queue_ns", WATTLINE_QUEUE_TIME},
                                    {"ttft_ns", WATTLINE_TIME_TO_FIRST_TOKEN},
                                    {"between_tokens_ns", WATTLINE_TIME_BETWEEN_TOKENS},
                                    {"tpot_ns", WATTLINE_TIME_PER_OUTPUT_TOKEN},
                                    {"e2e_ns", WATTLINE_END_TO_END_TIME},
                                    {"step_ns", WATTLINE_STEP_TIME},
                                    {"batch_size", WATTLINE_BATCH_SIZE}}) {
    wattline_distribution values{.size = sizeof values};
    is_available(wattline_engine_read_distribution(engine.c, which, &values));
    fields[name] = from_distribution(values);
  }
  return from_serving("EngineMetrics")(**fields);
}

nb::object engine_energy(const Engine& engine, nb::handle price_per_kwh) {
  const bool has_price = !price_per_kwh.is_none();
  const double price = has_price ? to_nonnegative_real(price_per_kwh, "price_per_kwh") : 0;
  wattline_engine_energy all{.size = sizeof all};
  if (!is_available(wattline_engine_read_energy(engine.c, price, &all))) return nb::none();
  return from_serving("EngineEnergy")(
      all.joules, all.output_tokens, if_known(all.joules_per_output_token),
      if_known(all.live_joules_per_output_token),
      has_price ? if_known(all.cost_per_million_output_tokens) : nb::none());
}

}  // namespace

void bind_engine(nb::module_& module) {
  auto type = bind_serving_class<Engine>(
      module, "Engine", "One scheduler and its model. The same arguments give the same engine.");
  type.def("__init__", get_engine, arg("model"), nb::kw_only(), arg("dimensions") = nb::none(),
           arg("devices") = nb::none())
      .def_prop_ro("model", [](const Engine& self) { return self.name; })
      .def(
          "__eq__", [](const Engine& a, const Engine& b) { return a.c.id == b.c.id; },
          nb::is_operator())
      .def("__hash__", [](const Engine& self) { return self.c.id; })
      .def("__repr__",
           [](const Engine& self) {
             return nb::str("<wattline.serving.Engine {!r}>").format(self.name);
           })
      .def("__reduce__",
           [](const Engine& self) { return nb::make_tuple(from_serving("_engine"), self.call); })
      .def("metrics", engine_metrics, "A snapshot of this process's part in it.")
      .def("energy", engine_energy, arg("price_per_kwh") = nb::none(),
           "None without a recording or a meter.");
  bind_request_methods(type);
  bind_step_methods(type);
  bind_instruments(module, type);
}

}  // namespace wattline::python
