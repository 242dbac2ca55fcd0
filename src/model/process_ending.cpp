#include "model/process_ending.h"

#include <array>
#include <csignal>
#include <cstring>

namespace wattline {
namespace {

constexpr int last_signal = 64;

struct EndingNumber {
  std::string_view name;
  std::optional<std::int64_t> ProcessEnding::* member;
  std::int64_t most = INT64_MAX;
};
constexpr std::array<EndingNumber, 7> ending_numbers{{
    {"exit_status", &ProcessEnding::exit_status, 255},
    {"signal", &ProcessEnding::signal, last_signal},
    {"undelivered_records", &ProcessEnding::undelivered_records},
    {"resident_bytes", &ProcessEnding::resident_bytes},
    {"cgroup_limit_bytes", &ProcessEnding::cgroup_limit_bytes},
    {"pid", &ProcessEnding::pid},
    {"began_after_ns", &ProcessEnding::began_after_ns},
}};
constexpr std::array<std::pair<std::string_view, bool ProcessEnding::*>, 4> ending_flags{{
    {"is_command", &ProcessEnding::is_command},
    {"oom_killer_ran", &ProcessEnding::oom_killer_ran},
    {"gpu_not_flushed", &ProcessEnding::gpu_not_flushed},
    {"is_undated", &ProcessEnding::is_undated},
}};

}  // namespace

bool ProcessEnding::is_violent() const {
  return oom_killer_ran ||
         (signal && signal != SIGTERM && signal != SIGINT && signal != SIGHUP && signal != SIGPIPE);
}

std::string ProcessEnding::in_words() const {
  if (exit_status) return "exited with status " + std::to_string(*exit_status);
  if (!signal) return "ended abruptly: it was killed, crashed or called _exit";
  const bool is_crash = signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
                        signal == SIGFPE || signal == SIGABRT;
  const char* name = sigabbrev_np(static_cast<int>(*signal));
  return (is_crash ? "crashed with " : "was killed by ") +
         (name ? std::string("SIG") + name : "signal " + std::to_string(*signal));
}

void ProcessEnding::take_shell_status(int status) {
  if (status > 128 && status <= 128 + last_signal) {
    signal = status - 128;
  } else {
    exit_status = status;
  }
}

std::vector<Property> ProcessEnding::properties() const {
  std::vector<Property> all;
  for (const auto& [name, member, most] : ending_numbers) {
    if (this->*member) all.push_back({std::string(name), *(this->*member)});
  }
  for (const auto& [name, member] : ending_flags) {
    if (this->*member) all.push_back({std::string(name), true});
  }
  return all;
}

ProcessEnding ProcessEnding::from(const std::vector<Property>& properties) {
  ProcessEnding ending;
  for (const Property& property : properties) {
    const auto* number = std::get_if<std::int64_t>(&property.value);
    for (const auto& [name, member, most] : ending_numbers) {
      if (name == property.name && number && *number >= 0 && *number <= most) {
        ending.*member = *number;
      }
    }
    const auto* flag = std::get_if<bool>(&property.value);
    for (const auto& [name, member] : ending_flags) {
      if (name == property.name && flag) ending.*member = *flag;
    }
  }
  return ending;
}

}  // namespace wattline
