#include "cli/console.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "channel/clock.h"
#include "formats/encoding/encoding.h"
#include "formats/text/layout.h"
#include "formats/text/units.h"
#include "model/error.h"

namespace wattline::cli {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";

Nanos now() { return channel::read_system_clock(CLOCK_MONOTONIC); }

}  // namespace

void write_output(const std::string& output, std::string_view text) {
  const bool to_file = is_file_name(output);
  const int file =
      to_file ? open(output.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666) : STDOUT_FILENO;
  if (file < 0 || !write_all(file, text) || (to_file && close(file) != 0)) {
    const std::string cause = describe_errno();
    throw Error("cannot write " + (to_file ? output : "the report") + ": " + cause);
  }
}

void say(std::string_view message) {
  std::string text = "wattline: ";
  for (std::size_t end = 0; end != std::string_view::npos; message.remove_prefix(end + 1)) {
    end = message.find("\n  ");
    text += printable(message.substr(0, end)) + "\n";
  }
  write_all(STDERR_FILENO, text);
}

void print_path(const std::string& path) {
  write_all(STDOUT_FILENO, (isatty(STDOUT_FILENO) != 0 ? printable(path) : path) + "\n");
}

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    text.remove_prefix(written);
  }
  return true;
}

Progress::Progress(std::uint64_t total_bytes)
    : total_bytes_(total_bytes),
      next_draw_(isatty(STDERR_FILENO) != 0 ? now() + 300 * millisecond : end_of_time) {}

void Progress::update(const std::string& path, std::uint64_t bytes_done) {
  const std::lock_guard lock(mutex_);
  if (next_draw_ == end_of_time || now() < next_draw_) return;
  next_draw_ = now() + 100 * millisecond;
  const auto done = static_cast<std::int64_t>(bytes_done);
  const auto total = static_cast<std::int64_t>(total_bytes_);
  const std::string amount = done <= total ? text::share(done, total) : text::size(done);
  write_all(STDERR_FILENO,
            std::string(erase_line) + "Reading " + text::fit(path, 55) + ": " + amount);
  is_drawn_ = true;
}

void Progress::clear() {
  if (std::exchange(is_drawn_, false)) write_all(STDERR_FILENO, erase_line);
}

}  // namespace wattline::cli
