#include "channel/leftovers.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <filesystem>

#include "channel/descriptor.h"

namespace wattline::channel {
namespace {

namespace fs = std::filesystem;

constexpr std::time_t seconds_kept = std::time_t{7} * 24 * 3'600;
constexpr std::size_t most_label_bytes = 65'536;
constexpr std::uintmax_t most_kept_bytes = std::uintmax_t{512} << 20;

std::vector<fs::path> entries_of(const std::string& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator each(folder, error), end; each != end; each.increment(error)) {
    entries.push_back(each->path());
  }
  std::ranges::sort(entries);
  return entries;
}

JobLabel read_label(const std::string& folder) {
  Descriptor file;
  std::string bytes(most_label_bytes, '\0');
  if (!file.open(folder + job_label_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK)) return {};
  bytes.resize(std::max<ssize_t>(read(file.get(), bytes.data(), bytes.size()), 0));
  return decode<JobLabel>(bytes).value_or(JobLabel{});
}

struct Abandoned {
  std::string folder;
  std::uintmax_t bytes = 0;
  bool is_in_use = false;
  std::time_t unused_since = 0;
};

Abandoned weigh(const std::string& folder) {
  Abandoned session{folder};
  for (const std::string& path : channels_in(folder)) {
    Descriptor file;
    struct stat found{};
    if (!file.open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK) || fstat(file.get(), &found) != 0) {
      continue;
    }
    session.bytes += found.st_size;
    if (flock(file.get(), LOCK_SH | LOCK_NB) != 0) session.is_in_use = true;
  }
  if (session.is_in_use) return session;
  const std::string stamp = folder + "/unused-since";
  mknod(stamp.c_str(), S_IFREG | 0600, 0);
  if (struct stat found{}; lstat(stamp.c_str(), &found) == 0) session.unused_since = found.st_mtime;
  return session;
}

template <typename Record, typename TimeOf>
Nanos rewind_ring(View& view, std::size_t offset, TimeOf time_of) {
  auto* ring = view.locate<RingHeader>(offset);
  const std::uint64_t capacity = ring ? ring->capacity.load() : 0;
  if (!std::has_single_bit(capacity) ||
      !view.locate<RingHeader>(offset, sizeof(RingHeader) + capacity * sizeof(Record))) {
    return 0;
  }
  // The oldest slots are the ones that the writer may have been filling when it ended.
  const std::uint64_t head = ring->head;
  const std::uint64_t kept = std::max(head - ring->tail, std::min(head, capacity / 2));
  if (kept > capacity) return 0;
  ring->tail = head - kept;
  const auto* records = reinterpret_cast<const Record*>(ring + 1);
  Nanos latest = 0;
  for (std::uint64_t at = head - kept; at != head; ++at) {
    const Nanos time = time_of(records[at & (capacity - 1)]);
    if (is_valid_interval(time, time)) latest = std::max(latest, time);
  }
  return latest;
}

}  // namespace

std::optional<FoundSession> find_session(const std::string& folder) {
  const std::optional<SessionState> state = state_of_session(folder);
  if (!state) return std::nullopt;
  return FoundSession{folder, fs::path(folder).filename(), state->clock, state->is_abandoned,
                      read_label(folder)};
}

// WATTLINE_DIR may hold anything else besides, so this takes only what is certainly a session.
std::vector<FoundSession> find_sessions(const std::string& parent) {
  std::vector<FoundSession> sessions;
  for (const fs::path& path : entries_of(parent)) {
    std::error_code error;
    if (path.filename().string().find_first_not_of("0123456789abcdef") != std::string::npos ||
        !fs::is_directory(fs::symlink_status(path, error))) {
      continue;
    }
    if (auto found = find_session(path)) sessions.push_back(std::move(*found));
  }
  std::ranges::stable_sort(sessions, {}, [](const FoundSession& each) { return each.job.start; });
  return sessions;
}

std::vector<std::string> channels_in(const std::string& folder) {
  std::vector<std::string> paths;
  for (const fs::path& path : entries_of(folder)) {
    if (path.string().ends_with(channel_suffix)) paths.push_back(path);
  }
  return paths;
}

Nanos read_alive_at(const std::string& folder) {
  Descriptor file;
  Nanos time = 0;
  const bool is_read = file.open(folder + alive_at_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK) &&
                       read(file.get(), &time, sizeof time) == sizeof time;
  return is_read && is_valid_interval(time, time) ? time : 0;
}

Leftovers sweep_abandoned_sessions(const std::string& parent) {
  std::vector<Abandoned> all;
  for (const FoundSession& session : find_sessions(parent)) {
    struct stat folder{};
    if (session.is_abandoned && lstat(session.folder.c_str(), &folder) == 0 &&
        folder.st_uid == geteuid()) {
      all.push_back(weigh(session.folder));
    }
  }
  std::error_code error;
  // A tmpfs without a limit reports no size at all.
  const std::uintmax_t capacity = fs::space(parent, error).capacity;
  std::uintmax_t room = capacity == 0 ? most_kept_bytes : std::min(capacity / 4, most_kept_bytes);
  Leftovers left;
  for (auto each = all.rbegin(); each != all.rend(); ++each) {
    const bool is_wanted =
        each->bytes > 0 && std::abs(std::time(nullptr) - each->unused_since) < seconds_kept;
    if (each->is_in_use || (is_wanted && each->bytes <= room)) {
      if (!each->is_in_use) room -= each->bytes;
      ++left.jobs;
      left.bytes += each->bytes;
      continue;
    }
    if (is_wanted) ++left.removed_for_room;
    fs::remove_all(each->folder, error);
  }
  return left;
}

Nanos rewind_rings(View& view) {
  const Header* header = view.header();
  if (!header) return 0;
  Nanos latest = rewind_ring<DeviceRecord>(view, header->device_ring, [](const DeviceRecord& it) {
    return it.event == DeviceEvent::call || it.event == DeviceEvent::work ? it.end : 0;
  });
  const auto time_of = [](const ThreadRecord& it) {
    return it.event == ThreadEvent::payload ? 0 : it.time;
  };
  for (const Offset offset : header->threads) {
    if (offset == 0) break;
    const std::size_t ring = offset + offsetof(ThreadBlock, ring);
    latest = std::max(latest, rewind_ring<ThreadRecord>(view, ring, time_of));
  }
  return latest;
}

}  // namespace wattline::channel
