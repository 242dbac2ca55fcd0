// What the files of wattline.serving share.
#pragma once

#include <span>
#include <string_view>

#include "handle.h"
#include "measure.h"
#include "wattline/c/serving.h"

namespace wattline::python {

struct Engine : Handle<wattline_engine> {};

// A handle of something that is open. In a forked child it is null, since it is the parent's.
template <class CHandle>
class Begun {
 public:
  Begun() = default;
  explicit Begun(CHandle handle) : handle_(handle) {}
  CHandle get() const { return fork_ == fork_mark ? handle_ : CHandle{}; }

 private:
  CHandle handle_{};
  uint64_t fork_ = fork_mark;
};

// It is finished once: by a call, by its `with` block, or else when it is dropped.
struct Request {
  Request() = default;
  Request(const Request&) = delete;
  ~Request() { finish_if_open(WATTLINE_UNFINISHED); }

  void finish(wattline_outcome outcome, int64_t time_ns = 0) {
    is_finished = true;
    wattline_request_finish_at(c.get(), outcome, time_ns);
  }
  void finish_if_open(wattline_outcome outcome) {
    if (!is_finished) finish(outcome);
  }

  Begun<wattline_request> c;
  wattline_engine engine{};
  bool is_finished = false;
  nb::object id;
};

inline PyTypeObject* request_type;

// An object that is made in place, since its destructor ends something.
template <class Class>
std::pair<nb::object, Class&> make_object() {
  nb::object object = nb::inst_alloc(nb::type<Class>());
  Class& made = *new (nb::inst_ptr<Class>(object)) Class;
  nb::inst_mark_ready(object);
  return {std::move(object), made};
}

template <class Class>
nb::class_<Class> bind_serving_class(nb::module_& module, const char* name, const char* doc) {
  nb::class_<Class> type(module, name, doc, nb::is_final(), nb::is_weak_referenceable());
  type.attr("__module__") = "wattline.serving";
  return type;
}

// A class of wattline.serving that is written in Python.
inline nb::object from_serving(const char* name) { return from_package("serving").attr(name); }

// False for WATTLINE_UNAVAILABLE. Raises for any other failure.
inline bool is_available(wattline_status status) {
  if (status != WATTLINE_UNAVAILABLE) check(status);
  return status == WATTLINE_OK;
}

inline uint32_t to_count(nb::handle value, const char* argument) {
  if (PyLong_CheckExact(value.ptr())) [[likely]] {
    int overflow = 0;
    const long number = PyLong_AsLongAndOverflow(value.ptr(), &overflow);
    if (number >= 0 && number <= UINT32_MAX) return static_cast<uint32_t>(number);
  }
  return static_cast<uint32_t>(to_integer(value, argument, 0, UINT32_MAX));
}

// None is now, which the C interface spells 0.
inline int64_t to_time(nb::handle value, const char* argument) {
  return value.is_none() ? 0 : to_nanoseconds(value, argument);
}

inline void check_at_most(uint64_t part, const char* argument, uint64_t whole, const char* bound) {
  if (part > whole) fail(PyExc_ValueError, "%s must be at most %s", argument, bound);
}

// The index of a str among `choices`, which `listed` spells out for the message.
inline int32_t to_choice(nb::handle value, const char* argument,
                         std::span<const std::string_view> choices, const char* listed) {
  const auto found = std::ranges::find(choices, to_text(value, argument));
  if (found == choices.end()) {
    fail(PyExc_ValueError, "%s must be %s, not %R", argument, listed, value.ptr());
  }
  return static_cast<int32_t>(found - choices.begin());
}

// None for what the C interface gives in place of an absent figure: -1 or NaN.
template <class Number>
nb::object if_known(Number number) {
  return number >= 0 ? nb::cast(number) : nb::none();
}

// The methods of `Engine` that other files hold.
void bind_request_methods(nb::class_<Engine>& engine);
void bind_step_methods(nb::class_<Engine>& engine);
void bind_instruments(nb::module_& module, nb::class_<Engine>& engine);

}  // namespace wattline::python
