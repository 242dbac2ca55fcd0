// Between Python's values and those of the C interface. Functions take their arguments as
// `nb::handle` and convert them here, because nanobind's own errors do not name the argument.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <string>
#include <vector>

#include "wattline/c/metrics.h"

namespace wattline::python {

namespace nb = nanobind;

// Lets None through to the conversion, which names the argument.
constexpr auto arg(const char* name) { return nb::arg(name).none(); }

// Raises `type`. The format is that of PyErr_Format: %s, %R for a repr, and so on.
[[noreturn]] void fail(PyObject* type, const char* format, ...);
// Raises TypeError: "count must be an int, not str".
[[noreturn]] void fail_type(nb::handle value, const char* argument, const char* expected);

// Raises what a status other than WATTLINE_OK stands for, with the library's message: ValueError
// for a bad argument, a conflict or a limit, OSError, TimeoutError, or else RuntimeError.
void check(wattline_status status, const char* argument = nullptr);

// Lives as long as `value`. Refuses a NUL and a lone surrogate.
const char* to_text(nb::handle value, const char* argument);
// Null for None.
const char* to_optional_text(nb::handle value, const char* argument);
// A str or an int that a server's client chose, as a str that `to_text` takes: a NUL and a lone
// surrogate are spelt as their escapes.
nb::object to_clients_text(nb::handle value, const char* argument);
// From str, bytes or os.PathLike.
nb::bytes to_path(nb::handle value, const char* argument);

// Numbers may be numpy's. A bool is no number, and a real is finite.
bool is_bool(nb::handle value);
bool is_integer(nb::handle value);
bool is_real(nb::handle value);
bool to_bool(nb::handle value, const char* argument);
int64_t to_integer(nb::handle value, const char* argument, int64_t least = INT64_MIN,
                   int64_t most = INT64_MAX);
double to_real(nb::handle value, const char* argument);
double to_nonnegative_real(nb::handle value, const char* argument);
// Not negative. A float is rounded.
int64_t to_nanoseconds(nb::handle value, const char* argument);

// From None or a mapping of names to an int, a str, or a pair of one of those and a label.
class Dimensions {
 public:
  // No value that clients chose is refused for what it holds.
  enum class ChosenBy : uint8_t { program, clients };

  explicit Dimensions(nb::handle mapping, ChosenBy chosen_by = ChosenBy::program);
  // Sets a dimension that clients chose, from the argument of its name.
  void set(const char* name, nb::handle value);
  const wattline_dimension* data() const { return values_.data(); }
  size_t size() const { return values_.size(); }

 private:
  const char* text_of(nb::handle value, const char* argument, ChosenBy chosen_by);
  void set_value(wattline_dimension& dimension, nb::handle value, const char* argument,
                 ChosenBy chosen_by);
  void check_names() const;

  nb::object items_;  // These own the text.
  std::vector<nb::object> texts_;
  std::vector<wattline_dimension> values_;
};

// From a bool, an int, a float or a str. Lives as long as `name` and `value`.
wattline_property to_property(const char* name, nb::handle value, const char* argument);

// From None or a mapping of names to what `to_property` takes.
class Properties {
 public:
  explicit Properties(nb::handle mapping, const char* argument = "properties");
  const wattline_property* data() const { return values_.data(); }
  size_t size() const { return values_.size(); }

 private:
  nb::object items_;  // Owns the text.
  std::vector<wattline_property> values_;
};

// None for null. Bytes that are not UTF-8 are replaced.
nb::object from_text(const char* text);
// Frees the text. Raises RuntimeError for null, which is how such functions fail.
nb::object from_owned_text(char* text);
// An aware datetime in UTC.
nb::object from_moment(int64_t unix_ns);
nb::object from_property(const wattline_property& property);
nb::object from_distribution(const wattline_distribution& all);

// A class or function of the package that is written in Python, which is imported on first use.
nb::object from_package(const char* name);

// Takes the GIL back. A daemon thread that finds the interpreter gone sleeps until the process
// ends: CPython would unwind it, and nanobind aborts on that.
void restore_thread(PyThreadState* thread);

// Calls the C interface with the GIL released. Use it in place of nb::gil_scoped_release.
template <class Call>
auto without_gil(Call call) {
  struct Released {
    PyThreadState* thread = PyEval_SaveThread();
    ~Released() { restore_thread(thread); }
  } released;
  return call();
}

}  // namespace wattline::python
