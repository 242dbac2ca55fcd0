// The file that FAKE_NVML_SCENARIO names, read again whenever it is replaced. Each line is a key
// and a value, such as "0.temperature 41" for GPU 0 or "0/1.uuid MIG-..." for its instance 1.
// A key that is missing is unsupported. "error N" fails with that code, and "hang" blocks the call
// until the file says something else.
#pragma once

#include <nvml.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <string>

class Scenario {
 public:
  nvmlReturn_t answer(const std::string& key, std::string& value) {
    ++answers;
    value = peek(key);
    if (value == "hang") {
      ++hung_calls_;
      while ((value = peek(key)) == "hang") usleep(10'000);
      --hung_calls_;
    }
    if (value.empty()) return NVML_ERROR_NOT_SUPPORTED;
    if (!value.starts_with("error ")) return NVML_SUCCESS;
    return static_cast<nvmlReturn_t>(std::stoi(value.substr(6)));
  }

  // Empty if it is missing.
  std::string peek(const std::string& key) {
    const std::lock_guard lock(mutex_);
    refresh();
    const auto found = values_.find(key);
    return found == values_.end() ? "" : found->second;
  }

  // As a real library's exit handler would, for the lock that a hung call holds.
  void wait_for_hung_calls() const {
    while (hung_calls_ > 0) usleep(10'000);
  }

  std::atomic<long> answers = 0;

 private:
  void refresh() {
    struct stat file{};
    if (!path_ || stat(path_, &file) != 0) return;
    const std::tuple version(file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    if (version == version_) return;
    version_ = version;
    values_.clear();
    std::ifstream lines(path_);
    for (std::string line; std::getline(lines, line);) {
      const std::size_t space = line.find(' ');
      values_[line.substr(0, space)] = line.substr(space + 1);
    }
  }

  const char* path_ = std::getenv("FAKE_NVML_SCENARIO");
  std::mutex mutex_;
  std::tuple<ino_t, off_t, time_t, long> version_;
  std::map<std::string, std::string> values_;
  std::atomic<int> hung_calls_ = 0;
};
