#include "channel/session.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "channel/descriptor.h"
#include "channel/layout.h"
#include "channel/leftovers.h"
#include "channel/orders.h"
#include "channel/system.h"
#include "model/error.h"

namespace wattline::channel {
namespace {

constexpr std::string_view excuse_prefix = "excuse-";
constexpr std::string_view nested_run_name = "nested-run";

struct SettingsFile {
  std::uint64_t magic;
  std::uint32_t version;
  std::uint32_t level;
  Clock clock;
  double budget_percent;
  std::uint64_t every;
};

[[noreturn]] void refuse(const std::string& folder, const std::string& cause) {
  throw Error("cannot use " + folder + " for shared memory: " + cause +
              ".\n  Set WATTLINE_DIR to a folder that you can write to, best in memory.");
}

struct FoundSettings {
  SettingsFile stored{};  // Zero where the file has nothing.
  bool is_abandoned = false;
};

// A collector locks the file before it writes the magic number. So a file that has the number,
// and after that is found unlocked, has lost its collector.
std::optional<FoundSettings> find_settings(const std::string& folder) {
  const int file =
      open((folder + "/settings").c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  FoundSettings found;
  found.is_abandoned = read(file, &found.stored, sizeof found.stored) > 0 &&
                       found.stored.magic == channel_magic && flock(file, LOCK_SH | LOCK_NB) == 0;
  close(file);
  return found;
}

}  // namespace

std::optional<Settings> read_settings(const std::string& folder) {
  const std::optional<FoundSettings> found = find_settings(folder);
  // With no collector, channels would only pile up.
  if (!found || found->is_abandoned) return std::nullopt;
  const SettingsFile& stored = found->stored;
  if (stored.magic != channel_magic || stored.version != layout_version ||
      stored.level >= level_names.size()) {
    leave_excuse(folder, EPROTO);
    return std::nullopt;
  }
  return Settings{stored.clock,
                  static_cast<Level>(stored.level),
                  {stored.budget_percent, static_cast<std::uint32_t>(stored.every)}};
}

std::optional<SessionState> state_of_session(const std::string& folder) {
  const std::optional<FoundSettings> found = find_settings(folder);
  if (!found || found->stored.magic != channel_magic) return std::nullopt;
  SessionState state{.is_abandoned = found->is_abandoned};
  if (found->stored.version == layout_version) state.clock = found->stored.clock;
  return state;
}

bool has_collector(const std::string& folder) {
  const std::optional<SessionState> state = state_of_session(folder);
  return state && !state->is_abandoned;
}

void leave_excuse(const std::string& folder, int error_code) {
  const std::string path =
      folder + "/" + std::string(excuse_prefix) + std::to_string(error_code) + "-" + random_name();
  mknod(path.c_str(), S_IFREG | 0600, 0);
}

void announce_nested_run(const std::string& folder) {
  if (!find_settings(folder)) return;
  mknod((folder + "/" + std::string(nested_run_name)).c_str(), S_IFREG | 0600, 0);
}

std::string sessions_folder() {
  if (const char* chosen = std::getenv("WATTLINE_DIR"); chosen && *chosen != '\0') {
    std::error_code error;
    std::filesystem::create_directories(chosen, error);
    // Absolute, since the program may change its working folder.
    if (!error) return std::filesystem::absolute(chosen);
    refuse(chosen, error.message());
  }
  std::string folder = "/dev/shm/wattline-" + std::to_string(geteuid());
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) refuse(folder, describe_errno());
  struct stat found{};
  if (lstat(folder.c_str(), &found) != 0 || !S_ISDIR(found.st_mode) || found.st_uid != geteuid() ||
      (found.st_mode & 0022) != 0) {
    refuse(folder, "it is not a folder that only you can write to");
  }
  return folder;
}

Session::Session(const std::string& parent, const Settings& settings)
    : folder_(parent + "/" + random_name()), settings_(settings) {
  leftovers_ = sweep_abandoned_sessions(parent);
  if (mkdir(folder_.c_str(), 0700) != 0) refuse(parent, describe_errno());
  if (!write_settings()) {
    const std::string cause = describe_errno();
    remove();
    refuse(parent, cause);
  }
}

Session::~Session() { remove(); }

void Session::remove() {
  // First, so that no more processes join and add files meanwhile.
  if (mapped_settings_) munmap(mapped_settings_, sizeof(SettingsFile));
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

// A mapping holds the lock. A descriptor could be closed by the program around a Recorder, or kept
// by its forks after it has died.
bool Session::write_settings() {
  const SettingsFile stored{channel_magic,
                            layout_version,
                            static_cast<std::uint32_t>(settings_.level),
                            settings_.clock,
                            settings_.sampling.budget_percent,
                            settings_.sampling.every};
  Descriptor file;
  if (!file.open(folder_ + "/settings", O_RDWR | O_CREAT)) return false;
  if (!mapped_settings_) {
    // Where locks do not work, nobody else gets one either, and the session counts as alive.
    flock(file.get(), LOCK_EX | LOCK_NB);
    void* mapping = mmap(nullptr, sizeof stored, PROT_READ, MAP_SHARED, file.get(), 0);
    if (mapping == MAP_FAILED) return false;
    madvise(mapped_settings_ = mapping, sizeof stored, MADV_DONTFORK);
  }
  return pwrite(file.get(), &stored, sizeof stored, 0) == sizeof stored;
}

// A reader takes a label that is not yet whole for none. Without room, the job goes by its id.
void Session::label(const JobLabel& job) {
  const std::string bytes = encode(job);
  Descriptor file;
  file.open(folder_ + job_label_name, O_WRONLY | O_CREAT | O_TRUNC);
  [[maybe_unused]] const ssize_t written = write(file.get(), bytes.data(), bytes.size());
}

void Session::set_alive_at(Nanos time) {
  Descriptor file;
  file.open(folder_ + alive_at_name, O_WRONLY | O_CREAT);
  [[maybe_unused]] const ssize_t written = write(file.get(), &time, sizeof time);
}

void Session::set_level(Level level) {
  settings_.level = level;
  write_settings();
}

Session::Listing Session::list() {
  Listing listing;
  DIR* entries = opendir(folder_.c_str());
  if (!entries) return {.is_gone = errno == ENOENT};
  while (const dirent* entry = readdir(entries)) {
    const std::string_view name = entry->d_name;
    if (name.ends_with(channel_suffix)) {
      listing.channels.push_back(folder_ + "/" + entry->d_name);
    } else if (name.starts_with(order_prefix)) {
      listing.orders.push_back(folder_ + "/" + entry->d_name);
    } else if (name == nested_run_name) {
      listing.has_nested_run = unlinkat(dirfd(entries), entry->d_name, 0) == 0;
    } else if (name.starts_with(excuse_prefix) && unlinkat(dirfd(entries), entry->d_name, 0) == 0) {
      std::from_chars(name.begin() + excuse_prefix.size(), name.end(),
                      listing.excuses.emplace_back());
    }
  }
  closedir(entries);
  return listing;
}

}  // namespace wattline::channel
