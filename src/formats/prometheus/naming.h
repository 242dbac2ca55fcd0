// Turns a program's names into ones that Prometheus takes, and keeps apart those that differed.
// What a name becomes depends only on those before it.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>

#include "model/measurement.h"

namespace wattline::prometheus {

// Appends valid UTF-8, escaped for a label's value or, without `quoted`, for help.
void append_escaped(std::string& out, std::string_view bytes, bool quoted);

class FamilyNames {
 public:
  void reserve(std::string_view name) { next_number_.emplace(name, 2); }
  // A name that no other family has, nor any histogram's samples.
  std::string claim(const Instrument& instrument);

 private:
  std::unordered_map<std::string, unsigned> next_number_;
};

// The label sets of one family.
class LabelSets {
 public:
  struct Own {
    std::string_view name;
    std::string_view value;  // An empty one only reserves the name.
  };

  // A set that no other series has, as `name="value",` for each label.
  std::string claim(std::initializer_list<Own> own, const Dimensions& dimensions);

 private:
  std::unordered_map<std::string, unsigned> uses_;
};

}  // namespace wattline::prometheus
