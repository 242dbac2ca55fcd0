#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "formats/input/temporary_file.h"

namespace wattline::cli {

// The files that a command reads, each once: those that were named, and the traces in named
// folders.
class Inputs {
 public:
  struct File {
    std::string path;
    std::uint64_t bytes = 0;
    bool was_named = false;
    std::string problem;   // Why it cannot be read, if that is already known.
    bool is_pipe = false;  // It can be read only once.
    std::string copy;      // Where the bytes of a pipe have been kept.

    [[nodiscard]] const std::string& place() const { return copy.empty() ? path : copy; }
  };

  // Throws an Error for a path that is missing, or a folder without traces.
  explicit Inputs(const std::vector<std::string>& paths);

  // Some or all of several files, as they were listed elsewhere.
  Inputs(std::vector<File> files, std::vector<std::string> other_files)
      : files_(std::move(files)), other_files_(std::move(other_files)), is_share_(true) {}

  // Throws a UsageError if writing to `path` would destroy an input. An earlier result that is
  // there is passed over.
  void protect_from(const std::string& path);

  // Copies each pipe to a temporary file, so that all inputs can be read more than once.
  void keep_pipes();

  [[nodiscard]] const std::vector<File>& files() const { return files_; }
  [[nodiscard]] bool has_several() const { return is_share_ || files_.size() > 1; }
  // Those in the folders whose names are not a trace's.
  [[nodiscard]] const std::vector<std::string>& other_files() const { return other_files_; }

 private:
  using Identity = std::pair<dev_t, ino_t>;

  void add_file(const std::string& path, bool was_named);
  // Returns whether it held a trace's name, or a folder that could not be listed.
  bool list_folder(const std::string& path, bool was_named, std::vector<std::string>& traces);

  std::vector<File> files_;
  std::vector<std::string> other_files_;
  std::map<Identity, std::size_t> indexes_;
  std::vector<TemporaryFile> copies_;
  bool is_share_ = false;
};

}  // namespace wattline::cli
