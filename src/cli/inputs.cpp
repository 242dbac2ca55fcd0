#include "cli/inputs.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <utility>

#include "cli/commands.h"
#include "cli/console.h"
#include "formats/input/input_file.h"
#include "formats/json/report.h"

namespace wattline::cli {
namespace {

namespace fs = std::filesystem;

bool has_type(std::string name, const std::string& extension) {
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return name.ends_with(extension) || name.ends_with(extension + ".gz");
}

bool is_trace_name(const std::string& name) {
  return !name.starts_with('.') && (has_type(name, ".pftrace") || has_type(name, ".json"));
}

bool is_report(const std::string& path) {
  try {
    return InputFile(path).head().starts_with(json::opening);
  } catch (const Error&) {
    return false;  // Reading it will say why.
  }
}

// The shell is about to have us write it.
bool is_our_output(const struct stat& file) {
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat output{};
    if (fstat(descriptor, &output) == 0 && output.st_dev == file.st_dev &&
        output.st_ino == file.st_ino && file.st_size == 0) {
      return true;
    }
  }
  return false;
}

}  // namespace

Inputs::Inputs(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    std::error_code error;
    const bool is_folder = fs::is_directory(path, error);
    if (error) throw Error("cannot read " + path + ": " + error.message());
    if (!is_folder) {
      add_file(path, true);
      continue;
    }
    std::vector<std::string> traces;
    if (!list_folder(path, true, traces)) {
      throw Error("cannot read " + path + ": the folder holds no .pftrace, .json or .json.gz file");
    }
    // The first copy of a trace counts, and what was merged from it may hold only a part.
    std::ranges::stable_partition(traces,
                                  [](const std::string& it) { return !has_type(it, ".pftrace"); });
    for (const std::string& trace : traces) add_file(trace, false);
  }
  std::erase_if(other_files_, [&](const std::string& other) {
    struct stat file{};
    return stat(other.c_str(), &file) == 0 && indexes_.contains({file.st_dev, file.st_ino});
  });
}

bool Inputs::list_folder(const std::string& path, bool was_named,
                         std::vector<std::string>& traces) {
  std::error_code error;
  std::vector<fs::path> entries;
  for (fs::directory_iterator at(path, error); at != fs::end(at); at.increment(error)) {
    entries.push_back(at->path());
  }
  if (error) files_.push_back({path, 0, was_named, error.message()});
  bool holds_any = static_cast<bool>(error);
  std::ranges::sort(entries);
  for (const fs::path& entry : entries) {
    // Links to folders are not followed, since they can form a loop.
    if (fs::is_directory(fs::symlink_status(entry, error))) {
      holds_any |= list_folder(entry, false, traces);
    } else if (is_trace_name(entry.filename().string())) {
      traces.push_back(entry);
      holds_any = true;
    } else if (struct stat file{}; stat(entry.c_str(), &file) != 0 || !is_our_output(file)) {
      other_files_.push_back(entry);
    }
  }
  return holds_any;
}

void Inputs::add_file(const std::string& path, bool was_named) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) {
    return files_.push_back({path, 0, was_named, describe_errno()});
  }
  const bool is_regular = S_ISREG(file.st_mode);
  if (!was_named && !is_regular) return files_.push_back({path, 0, false, "it is no regular file"});
  if (!was_named && is_our_output(file)) return;
  const auto [entry, is_new] = indexes_.emplace(Identity{file.st_dev, file.st_ino}, files_.size());
  if (is_new)
    return files_.push_back(
        {path, is_regular ? std::uint64_t(file.st_size) : 0, was_named, "", !is_regular});
  File& first = files_[entry->second];
  first.was_named |= was_named;
  say(path + " is counted once: it was also given as " + first.path);
}

void Inputs::protect_from(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return;
  std::erase_if(other_files_, [&](const std::string& other) {
    std::error_code absent;
    return fs::equivalent(other, path, absent);
  });
  const auto same = indexes_.find({file.st_dev, file.st_ino});
  if (same == indexes_.end()) return;
  const File& input = files_[same->second];
  if (input.was_named) throw UsageError(path + " is an input: choose another output");
  if (input.bytes == 0 || is_report(input.path)) {
    files_.erase(files_.begin() + static_cast<std::ptrdiff_t>(same->second));
    return indexes_.clear();
  }
  throw UsageError(path + " is an input, in a folder being read: choose another output, or " +
                   "remove it if it is an earlier result");
}

void Inputs::keep_pipes() {
  for (File& file : files_) {
    if (!std::exchange(file.is_pipe, false)) continue;
    std::ifstream pipe(file.path, std::ios::binary);
    if (!pipe) throw Error("cannot read " + file.path + ": " + describe_errno());
    const TemporaryFile& copy = copies_.emplace_back(make_temporary_file());
    std::string block(std::size_t{256} << 10, '\0');
    do {
      block.resize(pipe.read(block.data(), std::ssize(block)).gcount());
      if (!copy || !write_all(fileno(copy.get()), block)) {
        const std::string cause = describe_errno();
        throw Error("cannot keep a copy of " + file.path + " in " + temporary_folder() + ": " +
                    cause + ". Set TMPDIR to a folder with room");
      }
      file.bytes += block.size();
    } while (pipe);
    file.copy = "/proc/self/fd/" + std::to_string(fileno(copy.get()));
  }
}

}  // namespace wattline::cli
