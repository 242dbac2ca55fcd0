// A `with` statement looks up `__enter__` and `__exit__`, calls the first, and keeps the second
// until the block ends. That bound `__exit__` is the one object that belongs to the block alone, so
// it holds what began there. Any number of blocks can therefore share a span, in any order.
//
// Calls by hand, such as those of contextlib.ExitStack, have no such object. They are kept in the
// span, and an exit takes the newest entry of its own task or thread.
#include "span.h"

#include <pthread.h>

#include <utility>

#include "bind.h"
#include "measure.h"
#include "pool.h"

namespace wattline::python {
namespace {

struct Bound;

struct Entry {
  const void* owner;
  uint64_t begun;
};

struct Span {
  PyObject ob_base;
  Measure measure;
  PyObject* source;             // Null for `wattline.span`.
  Bound* next_exit;             // Looked up since `__enter__` was, and not yet used. Borrowed.
  std::vector<Entry>* by_hand;  // Null until there is one.
};

// `span.__enter__` or `span.__exit__`.
struct Bound {
  PyObject ob_base;
  vectorcallfunc call;
  Span* span;
  bool is_open;
  uint64_t begun;
};

PyTypeObject span_type, timing_type, bound_type, enter_type, exit_type;
constinit Pool<Span> span_pool;
constinit Pool<Bound> bound_pool;
PyObject* step_text;

// For functions that CPython calls directly, and into which nothing may be thrown.
template <class Call>
[[gnu::noinline]] PyObject* guarded(Call call) {
  try {
    return call().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

PyObject* new_span(PyTypeObject& type, const Measure& measure, PyObject* source) {
  Span* span = span_pool.take(type);
  if (!span) return nullptr;
  span->measure = measure;
  Py_XINCREF(measure.text);
  span->source = Py_XNewRef(source);
  span->next_exit = nullptr;
  span->by_hand = nullptr;
  return &span->ob_base;
}

// What was entered by hand and never left stays open, and is counted as unfinished.
void destroy_span(PyObject* self) {
  auto* span = reinterpret_cast<Span*>(self);
  Py_XDECREF(span->measure.text);
  Py_XDECREF(span->source);
  delete span->by_hand;
  span_pool.give(span);
}

PyObject* enter_by_hand(Span* span) {
  return guarded([span] {
    if (!span->by_hand) span->by_hand = new std::vector<Entry>;
    Entry& entry = span->by_hand->emplace_back(Entry{.owner = running_owner()});
    entry.begun = span->measure.begin();
    return nb::borrow(&span->ob_base);
  });
}

PyObject* exit_by_hand(Span* span, const PyObject* raised) {
  if (!span->by_hand || span->by_hand->empty()) {
    PyErr_SetString(PyExc_ValueError, "__exit__ of a span that has not been entered");
    return nullptr;
  }
  std::vector<Entry>& entries = *span->by_hand;
  const void* owner = running_owner();
  auto entry = std::find_if(entries.rbegin(), entries.rend(),
                            [owner](const Entry& each) { return each.owner == owner; });
  if (entry == entries.rend()) entry = entries.rbegin();
  span->measure.end(entry->begun, raised);
  entries.erase(std::next(entry).base());
  Py_RETURN_NONE;
}

PyObject* refuse_arguments(const char* signature) {
  return PyErr_Format(PyExc_TypeError, "the call must be of the form %s", signature);
}

PyObject* call_enter(PyObject* self, PyObject* const*, size_t count, PyObject* keywords) {
  if (PyVectorcall_NARGS(count) != 0 || keywords) return refuse_arguments("span.__enter__()");
  Span* span = reinterpret_cast<Bound*>(self)->span;
  Bound* exit = std::exchange(span->next_exit, nullptr);
  if (!exit) [[unlikely]] {
    return enter_by_hand(span);
  }
  exit->is_open = true;
  exit->begun = span->measure.begin();
  return Py_NewRef(&span->ob_base);
}

PyObject* call_exit(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) {
  if (PyVectorcall_NARGS(count) != 3 || keywords) {
    return refuse_arguments("span.__exit__(type, value, traceback)");
  }
  auto* bound = reinterpret_cast<Bound*>(self);
  if (!std::exchange(bound->is_open, false)) [[unlikely]] {
    return exit_by_hand(bound->span, arguments[0]);
  }
  bound->span->measure.end(bound->begun, arguments[0]);
  Py_RETURN_NONE;
}

void destroy_bound(PyObject* self) {
  auto* bound = reinterpret_cast<Bound*>(self);
  Span* span = bound->span;
  // A signal's exception can come between the entry and the block, which then never calls its exit.
  if (bound->is_open) [[unlikely]] {
    span->measure.end(bound->begun, PyExc_BaseException);
  }
  if (span->next_exit == bound) span->next_exit = nullptr;
  bound_pool.give(bound);
  Py_DECREF(&span->ob_base);
}

bool is_span(PyObject* object) {
  return Py_IS_TYPE(object, &span_type) || Py_IS_TYPE(object, &timing_type);
}

template <vectorcallfunc Call>
PyObject* bind_method(PyObject* method, PyObject* object, PyObject*) {
  if (!object || !is_span(object)) [[unlikely]] {
    return Py_NewRef(method);
  }
  Bound* bound = bound_pool.take(bound_type);
  if (!bound) return nullptr;
  bound->call = Call;
  bound->span = reinterpret_cast<Span*>(Py_NewRef(object));
  bound->is_open = false;
  bound->span->next_exit = Call == call_exit ? bound : nullptr;
  return &bound->ob_base;
}

PyObject* call_unbound(PyObject* method, PyObject* arguments, PyObject* keywords) {
  const bool is_enter = Py_IS_TYPE(method, &enter_type);
  if (PyTuple_GET_SIZE(arguments) != (is_enter ? 1 : 4) ||
      (keywords && PyDict_GET_SIZE(keywords) != 0) || !is_span(PyTuple_GET_ITEM(arguments, 0))) {
    return refuse_arguments(is_enter ? "Span.__enter__(span)"
                                     : "Span.__exit__(span, type, value, traceback)");
  }
  auto* span = reinterpret_cast<Span*>(PyTuple_GET_ITEM(arguments, 0));
  return is_enter ? enter_by_hand(span) : exit_by_hand(span, PyTuple_GET_ITEM(arguments, 1));
}

nb::object decorator_module() { return nb::module_::import_("wattline._decorator"); }

PyObject* decorate(PyObject* self, PyObject* arguments, PyObject* keywords) {
  if (PyTuple_GET_SIZE(arguments) != 1 || (keywords && PyDict_GET_SIZE(keywords) != 0)) {
    return refuse_arguments("span(function)");
  }
  const nb::handle function = PyTuple_GET_ITEM(arguments, 0);
  return guarded([&] { return decorator_module().attr("decorate")(nb::handle(self), function); });
}

// A decorated function holds its span, and cloudpickle sends both to other processes.
PyObject* reduce_span(PyObject* self, PyObject*) {
  return guarded([span = reinterpret_cast<Span*>(self)] {
    const nb::handle source = span->source ? span->source : Py_None;
    const nb::handle text = span->measure.text;
    const char* method = span->measure.kind == Measure::Kind::phase ? "phase" : "span";
    return nb::make_tuple(from_package("_remake"), text.is_valid()
                                                       ? nb::make_tuple(source, method, text)
                                                       : nb::make_tuple(source, "time"));
  });
}

PyObject* describe_span(PyObject* self) {
  const auto* span = reinterpret_cast<Span*>(self);
  return PyUnicode_FromFormat("<%s %R>", Py_TYPE(self)->tp_name,
                              span->measure.text ? span->measure.text : span->source);
}

nb::object checked_span(PyTypeObject& type, const Measure& measure, nb::handle source) {
  PyObject* span = new_span(type, measure, source.ptr());
  if (!span) throw nb::python_error();
  return nb::steal(span);
}

PyObject* make_span(PyObject*, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  if (count == 1 && !keywords) [[likely]] {
    if (const wattline_name name = names.find(arguments[0]); name.id != 0) [[likely]] {
      return new_span(span_type, {.name = name, .text = arguments[0]}, nullptr);
    }
  } else if (count != 0 || !keywords || PyTuple_GET_SIZE(keywords) != 1 ||
             PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, 0), "name") != 0) {
    return refuse_arguments("span(name)");
  }
  return guarded([name = arguments[0]] { return span_on({}, {}, name); });
}

PyObject* make_step(PyObject*, PyObject*) {
  return guarded([] { return span_on({}, {}, step_text); });
}

PyMethodDef span_methods[] = {{"__reduce__", reduce_span, METH_NOARGS, nullptr}, {}};

PyMethodDef span_functions[] = {
    {"span", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(make_span)),
     METH_FASTCALL | METH_KEYWORDS,
     "span(name)\n--\n\nA span on this thread or task, as a context manager or a decorator."},
    {"step", make_step, METH_NOARGS,
     "step()\n--\n\nOne iteration of the program's main loop: a span named 'step'."},
    {}};

// Completes a type whose own slots have been set.
void make_ready(PyTypeObject& type, const char* name, size_t size) {
  Py_SET_REFCNT(&type, 1);
  type.tp_name = name;
  type.tp_basicsize = static_cast<Py_ssize_t>(size);
  type.tp_flags |= Py_TPFLAGS_DEFAULT;
  if (PyType_Ready(&type) != 0) throw nb::python_error();
}

nb::object make_method(PyTypeObject& type, const char* name, descrgetfunc bind) {
  type.tp_descr_get = bind;
  type.tp_call = call_unbound;
  make_ready(type, name, sizeof(PyObject));
  PyObject* method = PyObject_New(PyObject, &type);
  if (!method) throw nb::python_error();
  return nb::steal(method);
}

nb::handle make_span_type(PyTypeObject& type, const char* name, const nb::dict& methods) {
  type.tp_doc = "A context manager and a decorator. It may be reused, nested and shared.";
  type.tp_dealloc = destroy_span;
  type.tp_repr = describe_span;
  type.tp_call = decorate;
  type.tp_methods = span_methods;
  type.tp_dict = PyDict_Copy(methods.ptr());
  if (!type.tp_dict) throw nb::python_error();
  make_ready(type, name, sizeof(Span));
  return reinterpret_cast<PyObject*>(&type);
}

}  // namespace

nb::object span_on(nb::handle source, wattline_track track, nb::handle name) {
  if (!PyUnicode_Check(name.ptr()) && PyCallable_Check(name.ptr()) && !PyType_Check(name.ptr())) {
    const nb::object text = decorator_module().attr("name_of")(name);
    return span_on(source, track, text)(name);
  }
  return checked_span(
      span_type, {.handle = track.id, .name = names.of(name.ptr()), .text = name.ptr()}, source);
}

nb::object timing_of(nb::handle source, wattline_histogram timer) {
  return checked_span(timing_type, {.kind = Measure::Kind::timer, .handle = timer.id}, source);
}

nb::object timing_of(nb::handle source, wattline_kernel kernel) {
  return checked_span(timing_type, {.kind = Measure::Kind::kernel, .handle = kernel.id}, source);
}

nb::object timing_of(nb::handle source, wattline_engine engine, nb::handle phase) {
  return checked_span(timing_type,
                      {.kind = Measure::Kind::phase, .handle = engine.id, .text = phase.ptr()},
                      source);
}

void bind_span(nb::module_& module) {
  pthread_atfork(nullptr, nullptr, count_fork);
  bound_type.tp_dealloc = destroy_bound;
  bound_type.tp_flags = Py_TPFLAGS_HAVE_VECTORCALL;
  bound_type.tp_vectorcall_offset = offsetof(Bound, call);
  bound_type.tp_call = PyVectorcall_Call;
  make_ready(bound_type, "wattline.bound_span_method", sizeof(Bound));

  nb::dict methods;
  methods["__enter__"] = make_method(enter_type, "wattline.span_enter", bind_method<call_enter>);
  methods["__exit__"] = make_method(exit_type, "wattline.span_exit", bind_method<call_exit>);
  module.attr("Span") = make_span_type(span_type, "wattline.Span", methods);
  module.attr("Timing") = make_span_type(timing_type, "wattline.Timing", methods);

  step_text = nb::str("step").release().ptr();
  if (PyModule_AddFunctions(module.ptr(), span_functions) != 0) throw nb::python_error();
}

}  // namespace wattline::python
