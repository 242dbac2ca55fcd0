#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/moment.h"

namespace wattline::cli {

struct RankRange {
  std::int64_t first = 0;
  std::int64_t last = 0;

  [[nodiscard]] bool contains(std::int64_t rank) const { return rank >= first && rank <= last; }
};

// Reads a list such as "0-3,7". Throws an Error.
std::vector<RankRange> parse_ranks(const std::string& text);

struct MergeOptions {
  std::vector<std::string> files;
  std::string output;
  bool keeps_clocks = false;
  std::vector<RankRange> ranks;  // Empty for all.
  std::optional<analysis::Moment> from;
  std::optional<analysis::Moment> to;

  [[nodiscard]] bool is_excerpt() const { return !ranks.empty() || from || to; }
};

int merge(const MergeOptions& options);

}  // namespace wattline::cli
