#pragma once

#include <sys/types.h>

#include <string>

namespace wattline::channel {

// A file that is kept open inside a program which may close any descriptor and reuse its number.
// It stays clear of the low numbers, which may stand for closed standard streams.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  // False, with errno set, if it cannot.
  bool open(const std::string& path, int flags, mode_t mode = 0600);
  void close();

  // -1, which every system call refuses, once the number is no longer this file's.
  [[nodiscard]] int get() const;

 private:
  int number_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace wattline::channel
