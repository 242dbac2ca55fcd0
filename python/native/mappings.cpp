// The conversions of dimensions and properties.
#include <cstring>

#include "convert.h"

namespace wattline::python {
namespace {

bool overflows(nb::handle integer) {
  int overflow = 0;
  if (PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow) == -1 && PyErr_Occurred()) {
    throw nb::python_error();
  }
  return overflow != 0;
}

// A list of pairs that nothing else can change.
nb::object items_of(nb::handle mapping, const char* argument) {
  if (!PyDict_Check(mapping.ptr()) && !nb::hasattr(mapping, "keys")) {
    fail_type(mapping, argument, "a mapping");
  }
  const nb::dict copy;
  if (PyDict_Update(copy.ptr(), mapping.ptr()) != 0) throw nb::python_error();
  return copy.items();
}

const char* key_of(nb::handle item, const char* argument) {
  return to_text(PyTuple_GET_ITEM(item.ptr(), 0), (std::string("a name in ") + argument).c_str());
}

std::string element(const char* argument, const char* key) {
  return std::string(argument) + "['" + key + "']";
}

}  // namespace

Dimensions::Dimensions(nb::handle mapping, ChosenBy chosen_by) {
  if (mapping.is_none()) return;
  const char* argument = "dimensions";
  items_ = items_of(mapping, argument);
  for (const nb::handle item : items_) {
    wattline_dimension dimension{.size = sizeof dimension, .name = key_of(item, argument)};
    set_value(dimension, PyTuple_GET_ITEM(item.ptr(), 1), element(argument, dimension.name).c_str(),
              chosen_by);
    values_.push_back(dimension);
  }
  if (chosen_by == ChosenBy::clients) {
    check_names();
  } else {
    check(wattline_check_dimensions(data(), size()), argument);
  }
}

void Dimensions::set(const char* name, nb::handle value) {
  wattline_dimension dimension{.size = sizeof dimension, .name = name};
  set_value(dimension, value, name, ChosenBy::clients);
  std::erase_if(values_, [name](const auto& each) { return std::strcmp(each.name, name) == 0; });
  values_.push_back(dimension);
  if (values_.size() > 1) check_names();
}

const char* Dimensions::text_of(nb::handle value, const char* argument, ChosenBy chosen_by) {
  if (chosen_by == ChosenBy::clients) value = texts_.emplace_back(to_clients_text(value, argument));
  return to_text(value, argument);
}

void Dimensions::set_value(wattline_dimension& dimension, nb::handle value, const char* argument,
                           ChosenBy chosen_by) {
  if (PyTuple_Check(value.ptr()) && PyTuple_GET_SIZE(value.ptr()) == 2) {
    if (const nb::handle label = PyTuple_GET_ITEM(value.ptr(), 1); !label.is_none()) {
      const std::string what = std::string("the label of ") + argument;
      if (!PyUnicode_Check(label.ptr())) fail_type(label, what.c_str(), "a str");
      dimension.label = text_of(label, what.c_str(), chosen_by);
    }
    value = PyTuple_GET_ITEM(value.ptr(), 0);
  }
  const bool is_text = PyUnicode_Check(value.ptr());
  if (!is_text && !is_integer(value)) {
    fail_type(value, argument, "an int, a str or a (value, label) pair");
  }
  if (is_text || (chosen_by == ChosenBy::clients && overflows(value))) {
    dimension.text = text_of(value, argument, chosen_by);
  } else {
    dimension.integer = to_integer(value, argument);
  }
}

void Dimensions::check_names() const {
  std::vector<wattline_dimension> bare;
  bare.reserve(size());
  for (const auto& each : values_) bare.push_back({.size = each.size, .name = each.name});
  check(wattline_check_dimensions(bare.data(), bare.size()), "dimensions");
}

wattline_property to_property(const char* name, nb::handle value, const char* argument) {
  wattline_property property{.size = sizeof property, .name = name};
  if (PyUnicode_Check(value.ptr())) {
    property.type = WATTLINE_TEXT;
    property.text = to_text(value, argument);
  } else if (is_bool(value)) {
    property.type = WATTLINE_BOOLEAN;
    property.integer = to_bool(value, argument);
  } else if (is_integer(value)) {
    property.type = WATTLINE_INTEGER;
    property.integer = to_integer(value, argument);
  } else if (is_real(value)) {
    property.type = WATTLINE_REAL;
    property.real = to_real(value, argument);
  } else {
    fail_type(value, argument, "a bool, an int, a float or a str");
  }
  return property;
}

Properties::Properties(nb::handle mapping, const char* argument) {
  if (mapping.is_none()) return;
  items_ = items_of(mapping, argument);
  for (const nb::handle item : items_) {
    const char* name = key_of(item, argument);
    values_.push_back(
        to_property(name, PyTuple_GET_ITEM(item.ptr(), 1), element(argument, name).c_str()));
  }
}

}  // namespace wattline::python
