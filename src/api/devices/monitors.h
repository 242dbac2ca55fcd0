// What the two kinds of monitor share.
#pragma once

#include <unistd.h>

#include <memory>
#include <string>
#include <vector>

#include "api/boundary.h"
#include "model/device_snapshot.h"

namespace wattline::api::devices {

inline constexpr std::size_t most_monitors = 64;

// The folder that stands for /sys. Throws if it is none, or if a new monitor would only add to the
// threads that are stuck in a driver.
std::string root_for_new_monitor(const char* given);

template <typename Options>
Options read_options(const Options* given) {
  return given ? read_sized(given, "options") : Options{};
}

// An object with threads. A fork has lost those and perhaps its locks, so there it is refused, and
// is never destroyed.
template <typename Object>
class Unforked {
 public:
  explicit Unforked(std::unique_ptr<Object> object) : object_(object.release()) {}
  Unforked(const Unforked&) = delete;
  Unforked& operator=(const Unforked&) = delete;
  ~Unforked() {
    if (getpid() == owner_) delete object_;
  }

  Object* operator->() const {
    if (getpid() == owner_) return object_;
    throw Refusal(WATTLINE_INVALID_HANDLE,
                  "the monitor was made before a fork. Make a new one in this process");
  }

 private:
  Object* object_;
  pid_t owner_ = getpid();
};

constexpr wattline_device_kind public_kind(TrackKind kind) {
  return kind == TrackKind::gpu_sensors   ? WATTLINE_DEVICE_GPU
         : kind == TrackKind::cpu_sensors ? WATTLINE_DEVICE_CPU
                                          : WATTLINE_DEVICE_OTHER;
}

constexpr wattline_unavailable_reason public_reason(Unavailable cause) {
  return static_cast<wattline_unavailable_reason>(cause) + 1;
}
static_assert(unavailable_causes.size() == WATTLINE_REASON_ASLEEP);

// Points at the reading's text.
wattline_sensor_reading public_reading(const Reading& reading);

// A result lists its parts by pointer, so that their structs can grow.
template <typename Item>
std::vector<const Item*> pointers_to(const std::vector<Item>& items) {
  std::vector<const Item*> pointers;
  pointers.reserve(items.size());
  for (const Item& item : items) pointers.push_back(&item);
  return pointers;
}
std::vector<const char*> pointers_to(const std::vector<std::string>& texts);

}  // namespace wattline::api::devices
