#pragma once

#include <cstdio>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "timing.h"

// A name, and what measures it once.
using Contender = std::pair<std::string, std::function<double()>>;

// Measures each in turn, so that a change in the machine's speed touches all alike, and prints
// the medians as one JSON object.
inline void print_medians(const std::vector<Contender>& contenders, int turns) {
  std::vector<std::vector<double>> results(contenders.size());
  for (int turn = 0; turn < turns; ++turn) {
    for (std::size_t at = 0; at < contenders.size(); ++at) {
      results[at].push_back(contenders[at].second());
    }
  }
  for (std::size_t at = 0; at < contenders.size(); ++at) {
    std::printf(R"(%s"%s": %.3f)", at == 0 ? "{" : ", ", contenders[at].first.c_str(),
                median(results[at]));
  }
  std::puts("}");
}
