#include "sensors/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <filesystem>

namespace wattline::sensors {
namespace {

// Returns 0 or the errno.
int read_into(const std::string& path, std::string& text) {
  text.clear();
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY);
  if (file < 0) return errno;
  std::array<char, 4096> buffer;
  const ssize_t size = read(file, buffer.data(), buffer.size());
  const int error = size < 0 ? errno : 0;
  close(file);
  text.assign(buffer.data(), std::max<ssize_t>(size, 0));
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return error;
}

Unavailable cause_of_errno(int error) {
  switch (error) {
    case EACCES:
    case EPERM: return Unavailable::no_permission;
    case ENODEV: return Unavailable::device_lost;
    // How drivers say that an input has nothing on it, or that this model lacks it.
    case ENODATA:
    case ENXIO:
    case EINVAL:
    case EOPNOTSUPP: return Unavailable::unsupported;
    default: return Unavailable::read_failed;
  }
}

template <typename Integer>
Answer parse_integer(const std::string& text) {
  Integer value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end) return {.unavailable = Unavailable::implausible};
  return {static_cast<long double>(value)};
}

}  // namespace

std::string read_text(const std::string& path) {
  std::string text;
  read_into(path, text);
  return text;
}

std::string read_bytes(const std::string& path, std::size_t most) {
  std::string bytes(most, '\0');
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY);
  if (file < 0) return {};
  bytes.resize(std::max<ssize_t>(read(file, bytes.data(), most), 0));
  close(file);
  return bytes;
}

Answer read_integer(const std::string& path) {
  std::string text;
  // A file that a program keeps in sysfs's place is empty for a moment while it is rewritten.
  for (int attempt = 0; attempt < 4; ++attempt) {
    if (attempt > 0) usleep(1'000);
    if (const int error = read_into(path, text)) return {.unavailable = cause_of_errno(error)};
    if (text.starts_with('-')) return parse_integer<std::int64_t>(text);
    if (!text.empty()) return parse_integer<std::uint64_t>(text);
  }
  return {.unavailable = Unavailable::read_failed};
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::vector<std::string> list_folder(const std::string& folder, std::string_view prefix) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (name.starts_with(prefix)) names.push_back(std::move(name));
  }
  std::ranges::sort(names, {}, [](std::string_view name) { return std::pair(name.size(), name); });
  return names;
}

}  // namespace wattline::sensors
