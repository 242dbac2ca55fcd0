#include "formats/perfetto/recording_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace wattline::perfetto {

RecordingFile::RecordingFile(const std::string& path, IfExists if_exists) : path_(path) {
  const std::filesystem::path wanted(path);
  for (int copy = 2; !try_open(if_exists); ++copy) {
    if_exists = IfExists::choose_another_name;
    path_ = wanted.parent_path() /
            (wanted.stem().string() + "-" + std::to_string(copy) + wanted.extension().string());
  }
}

// A forked child shares the lock, and would keep it.
RecordingFile::~RecordingFile() {
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

bool RecordingFile::open_with(int flags) {
  // Without O_NONBLOCK, opening a pipe that nobody reads would wait for ever.
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK | flags, 0666);
  error_ = descriptor_ < 0 ? errno : 0;
  return descriptor_ >= 0 && fcntl(descriptor_, F_SETFL, 0) == 0;
}

// False if the name is taken.
bool RecordingFile::try_open(IfExists if_exists) {
  if (if_exists == IfExists::fill_if_empty) {
    struct stat file{};
    if (open_with(0) && fstat(descriptor_, &file) == 0 && file.st_size > 0) error_ = EEXIST;
    return true;
  }
  if (!open_with(O_CREAT | (if_exists == IfExists::replace ? 0 : O_EXCL))) return error_ != EEXIST;

  struct stat file{};
  if (fstat(descriptor_, &file) != 0 || !S_ISREG(file.st_mode)) return true;
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    return false;
  }
  if (ftruncate(descriptor_, 0) != 0) error_ = errno;
  return true;
}

void RecordingFile::append(std::string_view packets) {
  if (error_ != 0) return;
  for (std::string_view left = packets; !left.empty();) {
    const ssize_t written = write(descriptor_, left.data(), left.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) {
      error_ = written < 0 ? errno : ENOSPC;
      [[maybe_unused]] const int trimmed = ftruncate(descriptor_, static_cast<off_t>(size_));
      return;
    }
    left.remove_prefix(written);
  }
  size_ += packets.size();
}

}  // namespace wattline::perfetto
