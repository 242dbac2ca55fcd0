// The library's names by the identity of a str, which for a literal is the same on every call.
#pragma once

#include "convert.h"
#include "wattline/c/spans.h"

namespace wattline::python {

// Used under the GIL. It holds each of its strings, so that no other can take that address, and it
// never lets go at exit, when the interpreter has gone.
class Names {
 public:
  // Null unless `look_up` has seen this very object.
  wattline_name find(PyObject* text) const {
    const Slot& slot = slots_[index_of(text)];
    return slot.text == text ? slot.name : wattline_name{};
  }

  // Checks the text at every level. At off the name is null, and takes no room in the library.
  wattline_name look_up(PyObject* text) {
    const char* bytes = to_text(text, "name");
    if (!wattline_is_on()) return {};
    const wattline_name name = wattline_name_of(bytes);
    if (name.id != 0 && PyUnicode_CheckExact(text) && PyUnicode_GET_LENGTH(text) <= longest) {
      Slot& slot = slots_[index_of(text)];
      slot.name = name;
      Py_XSETREF(slot.text, Py_NewRef(text));
    }
    return name;
  }

  wattline_name of(PyObject* text) {
    const wattline_name name = find(text);
    return name.id != 0 ? name : look_up(text);
  }

 private:
  static constexpr int bits = 11;
  static constexpr Py_ssize_t longest = 256;

  struct Slot {
    PyObject* text;
    wattline_name name;
  };

  static size_t index_of(const PyObject* text) {
    return (reinterpret_cast<uint64_t>(text) * 0x9e3779b97f4a7c15) >> (64 - bits);
  }

  Slot slots_[1 << bits]{};
};

inline constinit Names names;

}  // namespace wattline::python
