#include "channel/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace wattline::channel {

bool Descriptor::open(const std::string& path, int flags, mode_t mode) {
  close();
  const int first = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  if (first < 0) return false;
  number_ = fcntl(first, F_DUPFD_CLOEXEC, 32);
  const int code = errno == EINVAL ? EMFILE : errno;
  struct stat file{};
  fstat(first, &file);
  device_ = file.st_dev;
  inode_ = file.st_ino;
  ::close(first);
  errno = code;
  return number_ >= 0;
}

void Descriptor::close() {
  if (const int number = get(); number >= 0) ::close(number);
  number_ = -1;
}

int Descriptor::get() const {
  struct stat file{};
  const bool is_ours =
      number_ >= 0 && fstat(number_, &file) == 0 && file.st_dev == device_ && file.st_ino == inode_;
  return is_ours ? number_ : -1;
}

}  // namespace wattline::channel
