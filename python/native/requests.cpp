// A serving engine's requests.
#include "bind.h"
#include "serving.h"

namespace wattline::python {
namespace {

constexpr std::string_view outcomes[] = {"completed", "cancelled", "failed", "unfinished"};

nb::object begin_request(const Engine& engine, nb::handle id, nb::handle prompt_tokens,
                         nb::handle cached_tokens, nb::handle tenant, nb::handle dimensions,
                         nb::handle arrival_ns, nb::handle shares_id) {
  nb::object text = to_clients_text(id, "id");
  Dimensions checked(dimensions, Dimensions::ChosenBy::clients);
  if (!tenant.is_none()) checked.set("tenant", tenant);
  const wattline_request_options options{.size = sizeof options,
                                         .id = to_text(text, "id"),
                                         .prompt_tokens = to_count(prompt_tokens, "prompt_tokens"),
                                         .cached_tokens = to_count(cached_tokens, "cached_tokens"),
                                         .arrival_ns = to_time(arrival_ns, "arrival_ns"),
                                         .dimensions = checked.data(),
                                         .dimension_count = checked.size(),
                                         .shares_id = to_bool(shares_id, "shares_id")};
  check_at_most(options.cached_tokens, "cached_tokens", options.prompt_tokens, "prompt_tokens");

  auto [object, request] = make_object<Request>();
  wattline_request handle{};
  // What is left to refuse depends on the load, and the library counts that.
  wattline_request_begin(engine.c, &options, &handle);
  request.c = Begun(handle);
  request.engine = engine.c;
  request.id = std::move(text);
  return object;
}

template <wattline_outcome Outcome>
void finish_as(Request& request, nb::handle time_ns) {
  request.finish(Outcome, to_time(time_ns, "time_ns"));
}

// What is no `Exception` stops work that was sound: a task's cancellation, Ctrl-C, or the closing
// of a generator whose client has gone.
void leave_request(Request& request, nb::handle raised, nb::handle, nb::handle) {
  const bool is_error = PyErr_GivenExceptionMatches(raised.ptr(), PyExc_Exception);
  request.finish_if_open(raised.is_none() ? WATTLINE_COMPLETED
                         : is_error       ? WATTLINE_FAILED
                                          : WATTLINE_CANCELLED);
}

nb::object request_metrics(const Request& request) {
  const wattline_request handle = request.c.get();
  wattline_request_metrics all{.size = sizeof all};
  if (handle.id == 0 || !is_available(wattline_request_read(handle, &all))) return nb::none();
  return from_serving("RequestMetrics")(
      outcomes[all.outcome].data(), all.prompt_tokens, all.cached_tokens, all.output_tokens,
      all.rejected_tokens, all.redone_tokens, all.preemptions, if_known(all.queue_ns),
      if_known(all.ttft_ns), if_known(all.tpot_ns), if_known(all.e2e_ns));
}

nb::object request_energy(const Request& request, nb::handle wait) {
  constexpr double turn_s = 0.1;  // Signals are handled between turns.
  double left_s = to_nonnegative_real(wait, "wait");
  const wattline_request handle = request.c.get();
  if (handle.id == 0) return nb::none();
  while (true) {
    wattline_request_energy energy{.size = sizeof energy};
    const auto wait_ns = static_cast<int64_t>(1e9 * std::min(left_s, turn_s));
    const int64_t start_ns = wattline_now();
    const bool is_known = is_available(
        without_gil([&] { return wattline_request_read_energy(handle, wait_ns, &energy); }));
    const int64_t waited_ns = wattline_now() - start_ns;
    left_s -= 1e-9 * static_cast<double>(waited_ns);
    // The library returns early where no reading will ever come.
    if (left_s <= 0 || waited_ns <= wait_ns / 2 || (is_known && !energy.is_estimate)) {
      return is_known ? from_serving("RequestEnergy")(energy.joules, energy.is_estimate)
                      : nb::none();
    }
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
}

}  // namespace

void bind_requests(nb::module_& module) {
  auto type =
      bind_serving_class<Request>(module, "Request", "One sequence that a client asked for.");
  request_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  type.def_prop_ro("id", [](const Request& self) { return self.id; })
      .def("__repr__",
           [](const Request& self) {
             return nb::str("<wattline.serving.Request {!r}>").format(self.id);
           })
      .def(
          "cached",
          [](const Request& self, nb::handle tokens) {
            wattline_request_cached(self.c.get(), to_count(tokens, "tokens"));
          },
          arg("tokens"), "So many more of its tokens were found in a cache.")
      .def(
          "preempt",
          [](const Request& self, nb::handle swapped, nb::handle time_ns) {
            wattline_request_preempt_at(self.c.get(), to_bool(swapped, "swapped"),
                                        to_time(time_ns, "time_ns"));
          },
          arg("swapped") = false, nb::kw_only(), arg("time_ns") = nb::none(),
          "Unless it is swapped out, its context must be computed again.")
      .def(
          "finish",
          [](Request& self, nb::handle outcome, nb::handle time_ns) {
            self.finish(to_choice(outcome, "outcome", outcomes,
                                  "'completed', 'cancelled', 'failed' or 'unfinished'"),
                        to_time(time_ns, "time_ns"));
          },
          arg("outcome") = "completed", nb::kw_only(), arg("time_ns") = nb::none())
      .def("cancel", finish_as<WATTLINE_CANCELLED>, nb::kw_only(), arg("time_ns") = nb::none())
      .def("fail", finish_as<WATTLINE_FAILED>, nb::kw_only(), arg("time_ns") = nb::none())
      .def("__enter__", [](nb::pointer_and_handle<Request> self) { return nb::borrow(self.h); })
      .def("__exit__", leave_request, arg("type"), arg("value"), arg("traceback"))
      .def("metrics", request_metrics, "None if it was not measured, or finished long ago.")
      .def("energy", request_energy, arg("wait") = 0.0,
           "Waits up to `wait` seconds for the metered figure. None if there is no figure.");
  module.def(
      "clients_text",
      [](nb::handle value, const char* argument) { return to_clients_text(value, argument); },
      arg("value"), nb::arg("argument"));
  module.def(
      "check_clients_dimensions",
      [](nb::handle dimensions) {
        const Dimensions checked(dimensions, Dimensions::ChosenBy::clients);
      },
      arg("dimensions"));
}

void bind_request_methods(nb::class_<Engine>& engine) {
  engine.def("request", begin_request, arg("id"), arg("prompt_tokens") = 0, nb::kw_only(),
             arg("cached_tokens") = 0, arg("tenant") = nb::none(), arg("dimensions") = nb::none(),
             arg("arrival_ns") = nb::none(), arg("shares_id") = false,
             "Begins a request, which waits for its first step.");
}

}  // namespace wattline::python
