#include "model/dimension.h"

#include <algorithm>
#include <charconv>

#include "model/bounds.h"
#include "model/error.h"

namespace wattline {
namespace {

bool is_too_long(const Dimension& dimension) {
  return std::max({dimension.name.size(), to_string(dimension.value).size(),
                   dimension.label.size()}) > limits::dimension_bytes;
}

void insert_sorted(Dimensions& dimensions, Dimension dimension) {
  const auto at = std::upper_bound(dimensions.begin(), dimensions.end(), dimension);
  dimensions.insert(at, std::move(dimension));
}

Dimension parse_dimension(const std::string& setting) {
  const std::size_t equals = setting.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == setting.size()) {
    throw Error("'" + setting + "' is not a dimension: write NAME=VALUE, such as stage=decode");
  }
  return {setting.substr(0, equals), parse_dimension_value(setting.substr(equals + 1))};
}

void check(const Dimension& dimension) {
  if (dimension.name.empty()) throw Error("a dimension's name must not be empty");
  if (is_reserved_dimension(dimension.name)) {
    throw Error("the dimension name '" + dimension.name +
                "' is reserved: wattline derives machine, gpu, cpu, process and thread itself");
  }
  if (is_too_long(dimension)) {
    throw Error("a dimension's name and value may each have at most " +
                std::to_string(limits::dimension_bytes) + " bytes");
  }
}

}  // namespace

bool is_reserved_dimension(std::string_view name) {
  return name == "machine" || name == "gpu" || name == "cpu" || name == "process" ||
         name == "thread";
}

DimensionValue parse_dimension_value(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  if (std::to_string(number) == text) return number;
  return std::string(text);
}

Dimensions parse_dimensions(const std::vector<std::string>& settings) {
  std::vector<Dimension> declared;
  std::ranges::transform(settings, std::back_inserter(declared), parse_dimension);
  return checked_dimensions(std::move(declared));
}

Dimensions checked_dimensions(std::vector<Dimension> declared) {
  constexpr std::size_t most = limits::chosen_dimensions;
  Dimensions dimensions;
  for (Dimension& dimension : declared) {
    check(dimension);
    if (const Dimension* earlier = find_dimension(dimensions, dimension.name)) {
      if (*earlier == dimension) continue;
      throw Error("the dimension '" + dimension.name + "' is given two values");
    }
    if (dimensions.size() == most) {
      throw Error("at most " + std::to_string(most) + " dimensions can be set");
    }
    insert_sorted(dimensions, std::move(dimension));
  }
  return dimensions;
}

Dimensions valid_dimensions(std::vector<Dimension> declared, Losses& losses) {
  Dimensions valid;
  for (Dimension& dimension : declared) {
    if (is_reserved_dimension(dimension.name)) {
      losses.add(Loss::reserved_dimension_name);
    } else if (const Dimension* earlier = find_dimension(valid, dimension.name)) {
      if (*earlier != dimension) losses.add(Loss::conflicting_dimension_value);
    } else if (dimension.name.empty() || is_too_long(dimension) ||
               valid.size() == limits::dimensions_per_track) {
      losses.add(Loss::invalid_dimension);
    } else {
      insert_sorted(valid, std::move(dimension));
    }
  }
  return valid;
}

Dimensions with_defaults(Dimensions dimensions, const Dimensions& defaults) {
  for (const Dimension& dimension : defaults) {
    if (!find_dimension(dimensions, dimension.name)) insert_sorted(dimensions, dimension);
  }
  return dimensions;
}

const Dimension* find_dimension(const Dimensions& dimensions, std::string_view name) {
  const auto found = std::ranges::find(dimensions, name, &Dimension::name);
  return found == dimensions.end() ? nullptr : &*found;
}

std::string to_string(const DimensionValue& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  return std::get<std::string>(value);
}

}  // namespace wattline
