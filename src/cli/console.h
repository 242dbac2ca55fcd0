#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "model/nanos.h"

namespace wattline::cli {

// Prints "wattline: " and the message to stderr. Only a newline that two spaces follow, as in our
// own advice, is kept as one.
void say(std::string_view message);

// Prints a line to stdout, for a script to read.
void print_path(const std::string& path);

// Whether the value of -o is not one that stands for stdout.
inline bool is_file_name(const std::string& output) { return !output.empty() && output != "-"; }

// Writes a report where -o says, or throws an Error.
void write_output(const std::string& output, std::string_view text);

// False if not all of it could be written.
bool write_all(int descriptor, std::string_view text);

// A line on stderr that shows how far a long read has got, if stderr is a terminal. Several threads
// may update it.
class Progress {
 public:
  explicit Progress(std::uint64_t total_bytes);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void update(const std::string& path, std::uint64_t bytes_done);
  void clear();

 private:
  std::mutex mutex_;
  std::uint64_t total_bytes_;
  Nanos next_draw_;
  bool is_drawn_ = false;
};

}  // namespace wattline::cli
