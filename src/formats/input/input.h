#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "model/error.h"

namespace wattline {

// The input is sound, and is something other than a trace.
class NoTrace : public Error {
 public:
  using Error::Error;
};

// Bytes that a reader takes from start to end.
class Input {
 public:
  virtual ~Input() = default;

  // Fills `buffer`, or returns less because the input has ended.
  virtual std::size_t read(std::span<char> buffer) = 0;
  // After the end: whether it came early, as in a cut or damaged gzip file.
  [[nodiscard]] virtual bool ended_early() const { return false; }
};

class MemoryInput final : public Input {
 public:
  explicit MemoryInput(std::string_view bytes) : bytes_(bytes) {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t size = bytes_.copy(buffer.data(), buffer.size());
    bytes_.remove_prefix(size);
    return size;
  }

 private:
  std::string_view bytes_;
};

}  // namespace wattline
