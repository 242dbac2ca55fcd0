// A dimension is a name and a value that form part of a track's identity, and that every output
// groups by.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/losses.h"

namespace wattline {

using DimensionValue = std::variant<std::int64_t, std::string>;

struct Dimension {
  std::string name;
  DimensionValue value;
  std::string label;  // For display only: it takes no part in comparisons.

  bool operator==(const Dimension& other) const {
    return name == other.name && value == other.value;
  }
  bool operator<(const Dimension& other) const {
    return name != other.name ? name < other.name : value < other.value;
  }
};

// Sorted by name, with each name once, so that equal sets compare equal.
using Dimensions = std::vector<Dimension>;

// True for the names that wattline derives itself: machine, gpu, cpu, process and thread.
bool is_reserved_dimension(std::string_view name);

// An integer if the text is exactly how that integer prints, so that "007" stays a string.
DimensionValue parse_dimension_value(std::string_view text);

// Both throw an Error for any of a user's dimensions that is not valid. Settings are NAME=VALUE.
Dimensions checked_dimensions(std::vector<Dimension> declared);
Dimensions parse_dimensions(const std::vector<std::string>& settings);

// Keeps the valid dimensions of a declaration and counts the rest. The first value of a name wins.
Dimensions valid_dimensions(std::vector<Dimension> declared, Losses& losses);

// Adds those of `defaults` whose names `dimensions` lacks.
Dimensions with_defaults(Dimensions dimensions, const Dimensions& defaults);

const Dimension* find_dimension(const Dimensions& dimensions, std::string_view name);

std::string to_string(const DimensionValue& value);

}  // namespace wattline
