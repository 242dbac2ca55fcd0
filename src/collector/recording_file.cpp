#include "collector/recording_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace wattline::collector {

RecordingFile::RecordingFile(const std::string& path, IfExists if_exists) : path_(path) {
  const std::filesystem::path wanted(path);
  for (int copy = 2; !try_open(if_exists); ++copy) {
    if_exists = IfExists::choose_another_name;
    path_ = wanted.parent_path() /
            (wanted.stem().string() + "-" + std::to_string(copy) + wanted.extension().string());
  }
}

// A forked child shares the lock, and would keep it.
RecordingFile::~RecordingFile() { flock(file_.get(), LOCK_UN); }

bool RecordingFile::open_with(int flags) {
  // Without O_NONBLOCK, opening a pipe that nobody reads would wait for ever.
  error_ = file_.open(path_, O_WRONLY | O_NONBLOCK | flags, 0666) ? 0 : errno;
  return error_ == 0;
}

// False if the name is taken.
bool RecordingFile::try_open(IfExists if_exists) {
  if (if_exists == IfExists::fill_if_empty) {
    struct stat file{};
    if (open_with(0) && fstat(file_.get(), &file) == 0 && file.st_size > 0) error_ = EEXIST;
    return true;
  }
  if (!open_with(O_CREAT | (if_exists == IfExists::replace ? 0 : O_EXCL))) return error_ != EEXIST;
  fcntl(file_.get(), F_SETFL, 0);

  struct stat file{};
  if (fstat(file_.get(), &file) != 0 || !S_ISREG(file.st_mode)) return true;
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    file_.close();
    return false;
  }
  if (ftruncate(file_.get(), 0) != 0) error_ = errno;
  return true;
}

void RecordingFile::append(std::string_view packets) {
  if (error_ != 0) return;
  for (std::string_view left = packets; !left.empty();) {
    const ssize_t written = write(file_.get(), left.data(), left.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0 && errno == EAGAIN) {
      pollfd pipe{file_.get(), POLLOUT};
      if (poll(&pipe, 1, 1'000) != 0) continue;
      errno = ETIMEDOUT;
    }
    if (written <= 0) {
      error_ = written < 0 ? errno : ENOSPC;
      [[maybe_unused]] const int trimmed = ftruncate(file_.get(), static_cast<off_t>(size_));
      return;
    }
    left.remove_prefix(written);
  }
  size_ += packets.size();
}

}  // namespace wattline::collector
