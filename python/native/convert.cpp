#include "convert.h"

#include <unistd.h>

#include <cmath>
#include <cstdarg>
#include <cstring>
#include <memory>

namespace wattline::python {
namespace {

nb::object owned(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

// An array offers __float__ whatever its size.
[[noreturn]] void fail_conversion(nb::handle value, const char* argument, const char* expected) {
  if (!PyErr_ExceptionMatches(PyExc_Exception)) throw nb::python_error();
  const bool is_too_large = PyErr_ExceptionMatches(PyExc_OverflowError);
  PyErr_Clear();
  if (is_too_large) fail(PyExc_ValueError, "%s is too large", argument);
  fail_type(value, argument, expected);
}

}  // namespace

void fail(PyObject* type, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  PyErr_FormatV(type, format, arguments);
  va_end(arguments);
  throw nb::python_error();
}

void fail_type(nb::handle value, const char* argument, const char* expected) {
  fail(PyExc_TypeError, "%s must be %s, not %s", argument, expected, Py_TYPE(value.ptr())->tp_name);
}

void check(wattline_status status, const char* argument) {
  if (status == WATTLINE_OK) return;
  const std::string message =
      (argument ? std::string(argument) + ": " : std::string()) + wattline_last_error();
  PyObject* type = PyExc_RuntimeError;
  switch (status) {
    case WATTLINE_INVALID_ARGUMENT:
    case WATTLINE_INVALID_HANDLE:
    case WATTLINE_CONFLICT:
    case WATTLINE_OVER_LIMIT: type = PyExc_ValueError; break;
    case WATTLINE_TIMED_OUT: type = PyExc_TimeoutError; break;
    case WATTLINE_SYSTEM_ERROR:
      type = PyExc_OSError;
      if (const int code = wattline_last_errno()) {
        PyErr_SetObject(type, nb::make_tuple(code, from_text(message.c_str())).ptr());
        throw nb::python_error();
      }
      break;
    default: break;
  }
  fail(type, "%s", message.c_str());
}

const char* to_text(nb::handle value, const char* argument) {
  if (!PyUnicode_Check(value.ptr())) fail_type(value, argument, "a str");
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (!text) {
    if (!PyErr_ExceptionMatches(PyExc_UnicodeError)) throw nb::python_error();
    PyErr_Clear();
    fail(PyExc_ValueError, "%s must not hold a lone surrogate", argument);
  }
  if (std::strlen(text) != static_cast<size_t>(size)) {
    fail(PyExc_ValueError, "%s must not hold a NUL character", argument);
  }
  return text;
}

const char* to_optional_text(nb::handle value, const char* argument) {
  return value.is_none() ? nullptr : to_text(value, argument);
}

nb::object to_clients_text(nb::handle value, const char* argument) {
  if (!PyUnicode_Check(value.ptr())) {
    if (!is_integer(value)) fail_type(value, argument, "a str or an int");
    if (PyObject* digits = PyNumber_ToBase(value.ptr(), 10)) return nb::steal(digits);
    PyErr_Clear();  // Python limits the number of decimal digits.
    return owned(PyNumber_ToBase(value.ptr(), 16));
  }
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text && std::strlen(text) == static_cast<size_t>(size)) return nb::borrow(value);
  PyErr_Clear();
  return owned(PyUnicode_AsEncodedString(value.ptr(), "utf-8", "backslashreplace"))
      .attr("replace")(nb::bytes("\0", 1), nb::bytes("\\x00"))
      .attr("decode")();
}

nb::bytes to_path(nb::handle value, const char* argument) {
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(value.ptr(), &bytes)) return nb::steal<nb::bytes>(bytes);
  const nb::python_error error;
  if (error.matches(PyExc_TypeError)) fail_type(value, argument, "a str or a path");
  if (error.matches(PyExc_ValueError)) {
    fail(PyExc_ValueError, "%s is no file name: %S", argument, error.value().ptr());
  }
  throw nb::python_error(error);
}

bool is_bool(nb::handle value) {
  if (PyBool_Check(value.ptr())) return true;
  const char* type = Py_TYPE(value.ptr())->tp_name;
  return std::strcmp(type, "numpy.bool") == 0 || std::strcmp(type, "numpy.bool_") == 0;
}

// A tensor offers __index__ whatever it holds, so only a trial tells.
bool is_integer(nb::handle value) {
  if (PyLong_CheckExact(value.ptr())) return true;
  if (!PyIndex_Check(value.ptr()) || is_bool(value)) return false;
  if (nb::steal(PyNumber_Index(value.ptr())).is_valid()) return true;
  if (!PyErr_ExceptionMatches(PyExc_Exception)) throw nb::python_error();
  PyErr_Clear();
  return false;
}

bool is_real(nb::handle value) {
  if (PyFloat_Check(value.ptr()) || PyLong_CheckExact(value.ptr())) return true;
  const PyNumberMethods* number = Py_TYPE(value.ptr())->tp_as_number;
  return number && (number->nb_float || number->nb_index) && !is_bool(value) &&
         !PyUnicode_Check(value.ptr());
}

bool to_bool(nb::handle value, const char* argument) {
  if (!is_bool(value)) fail_type(value, argument, "a bool");
  return PyObject_IsTrue(value.ptr()) == 1;
}

int64_t to_integer(nb::handle value, const char* argument, int64_t least, int64_t most) {
  if (!is_integer(value)) fail_type(value, argument, "an int");
  int overflow = 0;
  const long long number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (number == -1 && PyErr_Occurred()) fail_conversion(value, argument, "an int");
  if (overflow > 0 || (overflow == 0 && number > most)) {
    fail(PyExc_ValueError, "%s must be at most %lld", argument, static_cast<long long>(most));
  }
  if (overflow < 0 || number < least) {
    if (least == 0) fail(PyExc_ValueError, "%s must not be negative", argument);
    fail(PyExc_ValueError, "%s must be at least %lld", argument, static_cast<long long>(least));
  }
  return number;
}

double to_real(nb::handle value, const char* argument) {
  if (!is_real(value)) fail_type(value, argument, "a number");
  const double number = PyFloat_AsDouble(value.ptr());
  if (number == -1 && PyErr_Occurred()) fail_conversion(value, argument, "a number");
  if (!std::isfinite(number)) {
    fail(PyExc_ValueError, "%s must be finite, not %S", argument, value.ptr());
  }
  return number;
}

double to_nonnegative_real(nb::handle value, const char* argument) {
  const double number = to_real(value, argument);
  if (number < 0) fail(PyExc_ValueError, "%s must not be negative", argument);
  return number;
}

int64_t to_nanoseconds(nb::handle value, const char* argument) {
  if (is_integer(value)) return to_integer(value, argument, 0);
  // A timedelta is known by its method, since importing datetime takes longer than this package.
  const bool is_timedelta = !PyFloat_Check(value.ptr()) && nb::hasattr(value, "total_seconds");
  const double number = is_timedelta
                            ? 1e9 * to_nonnegative_real(value.attr("total_seconds")(), argument)
                            : to_nonnegative_real(value, argument);
  if (number >= 0x1p63) fail(PyExc_ValueError, "%s is too large", argument);
  return std::llround(number);
}

nb::object from_text(const char* text) {
  if (!text) return nb::none();
  return owned(PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "replace"));
}

nb::object from_owned_text(char* text) {
  if (!text) fail(PyExc_RuntimeError, "%s", wattline_last_error());
  const std::unique_ptr<char, decltype(&wattline_free)> owner(text, wattline_free);
  return from_text(text);
}

nb::object from_moment(int64_t unix_ns) {
  // By whole microseconds, which a float of seconds would not keep.
  const nb::module_ datetime = nb::module_::import_("datetime");
  const nb::object epoch =
      datetime.attr("datetime")(1970, 1, 1, 0, 0, 0, 0, datetime.attr("timezone").attr("utc"));
  return epoch + datetime.attr("timedelta")(0, 0, unix_ns / 1000);
}

nb::object from_property(const wattline_property& property) {
  switch (property.type) {
    case WATTLINE_REAL: return nb::float_(property.real);
    case WATTLINE_BOOLEAN: return nb::bool_(property.integer != 0);
    case WATTLINE_TEXT: return from_text(property.text);
    default: return nb::int_(property.integer);
  }
}

nb::object from_distribution(const wattline_distribution& all) {
  const auto if_any = [&](double value) { return all.count > 0 ? nb::cast(value) : nb::none(); };
  return from_package("Distribution")(all.count, all.sum, if_any(all.min), if_any(all.max),
                                      if_any(all.p50), if_any(all.p90), if_any(all.p99),
                                      if_any(all.p999));
}

nb::object from_package(const char* name) { return nb::module_::import_("wattline").attr(name); }

void restore_thread(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    while (true) pause();
  }
}

}  // namespace wattline::python
