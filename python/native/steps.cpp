// A serving engine's steps. Each part goes to the library at once, so whatever is called next,
// from whichever thread, finds it there.
#include "bind.h"
#include "serving.h"

namespace wattline::python {
namespace {

// It is ended once: by a call, by its `with` block, or else when it is dropped.
struct Step {
  Step() = default;
  Step(const Step&) = delete;
  ~Step() { end(); }

  void add(std::span<const wattline_step_part> parts) const {
    wattline_engine_step_add(c.get(), parts.data(), parts.size(), sizeof(wattline_step_part));
  }
  void end() {
    if (!std::exchange(is_ended, true)) wattline_engine_step_end(c.get());
  }

  Begun<wattline_engine_step> c;
  wattline_engine engine{};
  bool is_ended = false;
};

wattline_request to_request(nb::handle value, const char* argument, wattline_engine engine) {
  if (!Py_IS_TYPE(value.ptr(), request_type) || !nb::inst_ready(value)) {
    fail_type(value, argument, "a Request");
  }
  const Request& request = *nb::inst_ptr<Request>(value);
  if (request.engine.id != engine.id) {
    fail(PyExc_ValueError, "%s must belong to this engine, but %R is another's", argument,
         request.id.ptr());
  }
  return request.c.get();
}

// A copy, since converting one item may run code that changes a list.
nb::tuple to_tuple(nb::handle items) {
  PyObject* copy = PySequence_Tuple(items.ptr());
  if (!copy) throw nb::python_error();
  return nb::steal<nb::tuple>(copy);
}

class Batch {
 public:
  Batch(wattline_engine engine, nb::handle requests, nb::handle prefill, nb::handle decode,
        nb::handle drafts, nb::handle accepted) {
    if (!Py_TYPE(requests.ptr())->tp_iter && !PySequence_Check(requests.ptr())) {
      fail_type(requests, "requests", "an iterable of Request");
    }
    requests_ = to_tuple(requests);
    parts_.resize(requests_.size());
    for (size_t at = 0; at < parts_.size(); ++at) {
      parts_[at].request =
          to_request(PyTuple_GET_ITEM(requests_.ptr(), at), "each of requests", engine);
    }
    fill(&wattline_step_part::prefill_tokens, prefill, "prefill");
    fill(&wattline_step_part::output_tokens, decode, "decode");
    fill(&wattline_step_part::drafts, drafts, "drafts");
    fill(&wattline_step_part::accepted, accepted, "accepted");
    for (const wattline_step_part& part : parts_) {
      check_at_most(part.accepted, "accepted", part.drafts, "drafts");
      check_at_most(part.accepted, "accepted", part.output_tokens, "decode");
    }
  }

  std::span<const wattline_step_part> parts() const { return parts_; }

 private:
  using Field = uint32_t wattline_step_part::*;

  // Plain ints convert without running code, so a list of them needs no copy. Most are the very
  // object that the one before is.
  bool fill_from_ints(Field field, PyObject* list, const char* argument) {
    if (!PyList_CheckExact(list) || PyList_GET_SIZE(list) != std::ssize(parts_)) return false;
    const PyObject* last = nullptr;
    uint32_t count = 0;
    for (size_t at = 0; at < parts_.size(); ++at) {
      if (PyObject* item = PyList_GET_ITEM(list, at); item != last) {
        if (!PyLong_CheckExact(item)) return false;
        count = to_count(item, argument);
        last = item;
      }
      parts_[at].*field = count;
    }
    return true;
  }

  void fill(Field field, nb::handle given, const char* argument) {
    // An array makes its items much faster at once, and one of a single item is still no number.
    const bool is_plain = PyLong_CheckExact(given.ptr()) || PyList_CheckExact(given.ptr());
    const nb::object value =
        !is_plain && nb::hasattr(given, "tolist") ? given.attr("tolist")() : nb::borrow(given);
    if (fill_from_ints(field, value.ptr(), argument)) return;
    if (is_integer(value)) {
      const uint32_t count = to_count(value, argument);
      for (wattline_step_part& part : parts_) part.*field = count;
      return;
    }
    if (!PySequence_Check(value.ptr()) || PyUnicode_Check(value.ptr())) {
      fail_type(value, argument, "an int or a sequence of them");
    }
    const nb::tuple counts = to_tuple(value);
    if (counts.size() != parts_.size()) {
      fail(PyExc_ValueError, "%s has %zu items for %zu requests", argument, counts.size(),
           parts_.size());
    }
    for (size_t at = 0; at < parts_.size(); ++at) {
      parts_[at].*field = to_count(PyTuple_GET_ITEM(counts.ptr(), at), argument);
    }
  }

  nb::tuple requests_;  // Keeps them open, where a generator made them.
  std::vector<wattline_step_part> parts_;
};

nb::object begin_step(const Engine& engine) {
  auto [object, step] = make_object<Step>();
  resume_task();
  step.c = Begun(wattline_engine_step_begin(engine.c));
  step.engine = engine.c;
  return object;
}

template <uint32_t wattline_step_part::* Field>
void add_tokens(const Step& step, nb::handle request, nb::handle tokens) {
  wattline_step_part part{.request = to_request(request, "request", step.engine)};
  part.*Field = to_count(tokens, "tokens");
  step.add({&part, 1});
}

void add_verified(const Step& step, nb::handle request, nb::handle drafts, nb::handle accepted,
                  nb::handle tokens) {
  wattline_step_part part{.request = to_request(request, "request", step.engine),
                          .drafts = to_count(drafts, "drafts"),
                          .accepted = to_count(accepted, "accepted")};
  part.output_tokens =
      tokens.is_none() ? std::min(part.accepted, UINT32_MAX - 1) + 1 : to_count(tokens, "tokens");
  check_at_most(part.accepted, "accepted", part.drafts, "drafts");
  check_at_most(part.accepted, "accepted", part.output_tokens, "tokens");
  step.add({&part, 1});
}

void add_batch(const Step& step, nb::handle requests, nb::handle prefill, nb::handle decode,
               nb::handle drafts, nb::handle accepted) {
  step.add(Batch(step.engine, requests, prefill, decode, drafts, accepted).parts());
}

void record_step(const Engine& engine, nb::handle requests, nb::handle prefill, nb::handle decode,
                 nb::handle drafts, nb::handle accepted, nb::handle start_ns, nb::handle end_ns) {
  const int64_t start = to_nanoseconds(start_ns, "start_ns");
  const int64_t end = to_time(end_ns, "end_ns");
  if (!end_ns.is_none()) check_at_most(start, "start_ns", end, "end_ns");
  const Batch batch(engine.c, requests, prefill, decode, drafts, accepted);
  wattline_engine_record_step(engine.c, batch.parts().data(), batch.parts().size(),
                              sizeof(wattline_step_part), start, end);
}

}  // namespace

void bind_steps(nb::module_& module) {
  bind_serving_class<Step>(module, "Step", "One pass of the model over a batch.")
      .def("prefill", add_tokens<&wattline_step_part::prefill_tokens>, arg("request"),
           arg("tokens"), "It computes so many tokens of the request's context.")
      .def("decode", add_tokens<&wattline_step_part::output_tokens>, arg("request"),
           arg("tokens") = 1, "It gives the request so many tokens.")
      .def("verify", add_verified, arg("request"), arg("drafts"), arg("accepted"),
           arg("tokens") = nb::none(), "The output, `tokens`, is by default `accepted` + 1.")
      .def("batch", add_batch, arg("requests"), arg("prefill") = 0, arg("decode") = 0,
           arg("drafts") = 0, arg("accepted") = 0,
           "Each count is an int for all requests, or a sequence with one for each.")
      .def("end", &Step::end, "Call it once the step's tokens are on the host.")
      .def("__enter__", [](nb::pointer_and_handle<Step> self) { return nb::borrow(self.h); })
      .def(
          "__exit__", [](Step& self, nb::handle, nb::handle, nb::handle) { self.end(); },
          arg("type"), arg("value"), arg("traceback"));
}

void bind_step_methods(nb::class_<Engine>& engine) {
  engine.def("step", begin_step, "Begins a step.")
      .def("record_step", record_step, arg("requests"), arg("prefill") = 0, arg("decode") = 0,
           arg("drafts") = 0, arg("accepted") = 0, nb::kw_only(), arg("start_ns"),
           arg("end_ns") = nb::none(), "A whole step that has ended, as `Step.batch` takes it.");
}

}  // namespace wattline::python
