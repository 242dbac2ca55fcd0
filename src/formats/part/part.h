// What has been read of some of a report's files, as bytes that go from one machine to another.
// Unlike a state, it holds the details of its sources, and only the same release reads it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/summary.h"

namespace wattline::part {

struct File {
  // As it was listed.
  std::string path;
  std::uint64_t bytes = 0;
  bool was_named = false;
  std::string problem{};
  // What came of reading it.
  bool was_read = false;
  bool is_unrelated = false;
  std::vector<std::uint64_t> fingerprints{};
  std::vector<std::string> messages{};
  std::vector<std::string> copies{};
  std::optional<std::string> failure{};
};

// Each list is in the order of the inputs.
struct Part {
  std::vector<File> files{};
  std::vector<Summary> summaries{};  // Each of files that follow each other. None is concluded.
  std::vector<std::string> other_files{};  // In the folders, and without a trace's name.
};

std::string encode(const Part& part);

// Throws an Error for bytes that are cut short, or that another release wrote.
Part decode(std::string_view bytes);

}  // namespace wattline::part
