// A session is the folder where one collector and its processes meet. It holds their settings and
// one channel per process, and WATTLINE_SESSION names it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "channel/clock.h"
#include "model/level.h"
#include "model/sampling.h"

namespace wattline::channel {

inline constexpr const char* session_variable = "WATTLINE_SESSION";
inline constexpr std::string_view channel_suffix = ".channel";

struct Settings {
  Clock clock;
  Level level = Level::off;
  SamplingPlan sampling{};
};

// The probe's side. There are none once the collector has gone.
std::optional<Settings> read_settings(const std::string& folder);
// Tells the collector why a process has no channel. It takes no space but a name.
void leave_excuse(const std::string& folder, int error_code);
// Tells the collector that another session has taken over some of its processes.
void announce_nested_run(const std::string& folder);

// Whether that is a session's folder, and its collector alive.
bool has_collector(const std::string& folder);

// The folder that holds sessions: WATTLINE_DIR, or else an owner-only one in /dev/shm. Creates it,
// or throws an Error.
std::string sessions_folder();

struct SessionState {
  std::optional<Clock> clock;  // Empty for another version's.
  bool is_abandoned = false;
};
// Empty if that folder is no session's.
std::optional<SessionState> state_of_session(const std::string& folder);

// Of the sessions whose collectors were killed.
struct Leftovers {
  std::size_t jobs = 0;
  std::uint64_t bytes = 0;
  std::size_t removed_for_room = 0;
};

struct JobLabel;
inline constexpr const char* job_label_name = "/job";
inline constexpr const char* alive_at_name = "/alive-at";

// The collector's side. It holds a lock while it lives, and removes the folder when it ends. It
// begins by sweeping the folders of those that were killed, as leftovers.h describes.
class Session {
 public:
  Session(const std::string& parent, const Settings& settings);  // Throws an Error.
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }

  [[nodiscard]] const Leftovers& leftovers() const { return leftovers_; }

  void label(const JobLabel& job);
  // Says that every process that has a channel here lived at that time, or began after it.
  void set_alive_at(Nanos time);
  // For processes that start later.
  void set_level(Level level);

  struct Listing {
    std::vector<std::string> channels;
    std::vector<std::string> orders;
    std::vector<int> excuses;     // Each is listed once.
    bool has_nested_run = false;  // Likewise.
    bool is_gone = false;         // The folder itself.
  };
  Listing list();

 private:
  bool write_settings();
  void remove();

  std::string folder_;
  Settings settings_;
  Leftovers leftovers_;
  void* mapped_settings_ = nullptr;
};

}  // namespace wattline::channel
