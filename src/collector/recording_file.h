#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "channel/descriptor.h"

namespace wattline::collector {

// A file that only ever holds whole packets. After a write fails it is trimmed to the last whole
// one and takes no more, since a torn packet in the middle would make Perfetto refuse all of it.
class RecordingFile {
 public:
  enum class IfExists : std::uint8_t {
    replace,
    choose_another_name,
    fill_if_empty,  // For a file that another process has made, and holds. It is never created,
    // and a pipe that takes nothing for a second has failed.
  };

  // A file that another wattline is writing is never replaced.
  RecordingFile(const std::string& path, IfExists if_exists);
  RecordingFile(const RecordingFile&) = delete;
  RecordingFile& operator=(const RecordingFile&) = delete;
  ~RecordingFile();

  void append(std::string_view packets);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] int error() const { return error_; }  // Why opening or writing failed, or 0.

 private:
  bool try_open(IfExists if_exists);
  bool open_with(int flags);

  std::string path_;
  channel::Descriptor file_;
  std::uint64_t size_ = 0;
  int error_ = 0;
};

}  // namespace wattline::collector
