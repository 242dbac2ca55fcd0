#include "collector/process_watch.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iterator>
#include <sstream>

#include "model/records.h"
#include "sensors/files.h"

namespace wattline::collector {
namespace {

// A large process takes seconds to give its memory back, and only then lets go of its channel.
constexpr Nanos longest_death = 20 * second;

// The first version of the kernel's `pidfd_info`, which Debian 12's headers lack.
struct PidfdInfo {
  std::uint64_t mask;
  std::array<std::uint32_t, 13> identities;
  std::int32_t exit_code;
};
static_assert(sizeof(PidfdInfo) == 64);
constexpr std::uint64_t pidfd_info_exit = 1 << 3;
constexpr unsigned long pidfd_get_info = _IOWR(0xFF, 11, PidfdInfo);

// Of /proc/PID/stat, counted from the state, which follows the name.
constexpr std::size_t flags_field = 6, resident_field = 21, exit_code_field = 49;
constexpr unsigned long is_exiting_flag = 0x4;

std::vector<std::string> stat_fields(const std::string& folder) {
  const std::string text = folder.empty() ? "" : sensors::read_text(folder + "/stat");
  const std::size_t name_end = text.rfind(") ");
  std::istringstream words(name_end == std::string::npos ? "" : text.substr(name_end + 2));
  std::vector<std::string> fields{std::istream_iterator<std::string>(words), {}};
  if (fields.size() <= exit_code_field) fields.clear();
  return fields;
}

}  // namespace

ProcessWatch::ProcessWatch(std::uint32_t pid, const std::string& channel, Nanos began_after,
                           bool may_hold_descriptor)
    : began_after_(began_after) {
  const std::string folder = "/proc/" + std::to_string(pid);
  const std::string name = std::filesystem::path(channel).stem();
  // Opened first, so that it is the process whose mappings are read.
  const int handle = may_hold_descriptor ? static_cast<int>(syscall(SYS_pidfd_open, pid, 0)) : -1;
  if (sensors::read_bytes(folder + "/maps", 16 << 20).find(name) == std::string::npos) {
    if (handle >= 0) close(handle);
    return;
  }
  folder_ = folder;
  handle_ = handle;
  read_state();
}

ProcessWatch::~ProcessWatch() {
  if (handle_ >= 0) close(handle_);
}

void ProcessWatch::read_state() {
  const std::vector<std::string> fields = stat_fields(folder_);
  // A dying process keeps the state that it had.
  if (fields.empty() || (std::atol(fields[flags_field].c_str()) & is_exiting_flag) != 0) return;
  is_stopped_ = fields[0] == "T";
  const std::int64_t pages = std::atoll(fields[resident_field].c_str());
  if (pages > 0) resident_bytes_ = pages * getpagesize();
}

std::optional<int> ProcessWatch::status_after_reaping() const {
  PidfdInfo info{.mask = pidfd_info_exit};
  if (ioctl(handle_, pidfd_get_info, &info) != 0 || (info.mask & pidfd_info_exit) == 0) return {};
  return info.exit_code;
}

std::optional<ProcessEnding> ProcessWatch::ending() const {
  const std::vector<std::string> fields = stat_fields(folder_);
  std::optional<int> status = status_after_reaping();
  if (!status && !fields.empty()) {
    const bool is_exiting = (std::atol(fields[flags_field].c_str()) & is_exiting_flag) != 0;
    if (!is_exiting && fields[0] != "Z") return std::nullopt;
    status = std::atoi(fields[exit_code_field].c_str());
  }
  ProcessEnding ending{.resident_bytes = resident_bytes_, .began_after_ns = began_after_};
  if (status && WIFSIGNALED(*status)) ending.signal = WTERMSIG(*status);
  if (status && WIFEXITED(*status)) ending.exit_status = WEXITSTATUS(*status);
  return ending;
}

// A container may have its own cgroup mounted as the root, under whatever name the kernel gives it.
OomWatch::OomWatch(const std::string& sysfs_root) {
  std::istringstream lines(sensors::read_text("/proc/self/cgroup"));
  for (std::string line; events_.empty() && std::getline(lines, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":memory:") == std::string::npos) continue;
    const std::string root = sysfs_root + (is_unified ? "/fs/cgroup" : "/fs/cgroup/memory");
    for (const std::string& folder : {root + line.substr(line.find(":/") + 1), root}) {
      const std::string events = folder + (is_unified ? "/memory.events" : "/memory.oom_control");
      if (!events_.empty() || !sensors::exists(events)) continue;
      events_ = events;
      limit_ = folder + (is_unified ? "/memory.max" : "/memory.limit_in_bytes");
    }
  }
  kills_ = read_kills();
}

std::int64_t OomWatch::read_kills() const {
  constexpr std::string_view key = "\noom_kill ";
  const std::string text = events_.empty() ? "" : sensors::read_text(events_);
  const std::size_t at = text.find(key);
  return at == std::string::npos ? kills_ : std::atoll(text.c_str() + at + key.size());
}

void OomWatch::poll(Nanos now) {
  if (now > last_kill_ + longest_death) unclaimed_ = 0;
  const std::int64_t kills = read_kills();
  if (kills <= kills_) return;
  unclaimed_ += kills - std::exchange(kills_, kills);
  last_kill_ = now;
}

void OomWatch::explain(ProcessEnding& ending, Nanos now) {
  // With no limit, the file holds "max" or a number near 2^63.
  const std::int64_t limit = std::atoll(sensors::read_text(limit_).c_str());
  if (limit > 0 && is_plausible_memory(limit)) ending.cgroup_limit_bytes = limit;
  if (ending.exit_status || ending.signal.value_or(SIGKILL) != SIGKILL) return;
  poll(now);
  ending.oom_killer_ran = unclaimed_ > 0;
  if (unclaimed_ > 0) --unclaimed_;
}

}  // namespace wattline::collector
