#include "api/devices/monitors.h"

#include <cstdlib>
#include <filesystem>

#include "sensors/driver_gate.h"

namespace wattline::api::devices {

std::string root_for_new_monitor(const char* given) {
  constexpr int most_stuck_threads = 256;
  if (sensors::polls_under_way() >= most_stuck_threads) {
    throw Refusal(WATTLINE_TIMED_OUT,
                  "too many threads of earlier monitors are stuck in a driver. Keep one monitor "
                  "in place of making new ones");
  }
  const char* root = given ? given : std::getenv("WATTLINE_SYSFS_ROOT");
  if (!root || (!given && *root == '\0')) return "/sys";
  std::error_code error;
  if (!std::filesystem::is_directory(root, error)) {
    throw Error(std::string(given ? "sysfs_root" : "WATTLINE_SYSFS_ROOT") +
                " must be the folder that stands for /sys, and '" + root + "' is no folder");
  }
  return std::filesystem::absolute(root);  // The program may change its own folder.
}

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

}  // namespace wattline::api::devices
