#pragma once

#include <mutex>
#include <string_view>

#include "channel/session.h"
#include "channel/writer.h"
#include "probe/device_queue.h"
#include "probe/service.h"

namespace wattline::probe {

// Guards everything that is set up once: the channel's blocks, new names, the pool of rings. No
// driver is called while it is held, and a fork waits for it.
std::mutex& setup_mutex();

// Makes the hot paths follow a level.
void apply_level(Level level);

// Counts a loss of this process, whether or not it has a channel yet.
void count_loss(Loss kind, std::uint64_t count = 1) noexcept;

// The probe's state in one process. It is never destroyed, so that calls during exit are safe. A
// forked child abandons its parent's, and makes its own when it first needs one.
class Process {
 public:
  // Attaches on first use. Null outside `wattline run`, or if set-up failed; the probe is then
  // inert, and has told the collector why.
  static Process* get() noexcept;
  // Never attaches.
  static Process* current() noexcept;

  channel::Writer& writer() { return writer_; }  // Needs the set-up lock.
  DeviceQueue& device_queue() { return device_queue_; }
  Service& service() { return service_; }

  void count(Loss kind, std::uint64_t count = 1) {
    channel::count_loss(writer_.header().losses, kind, count);
  }
  void set_state(channel::Api api, channel::ApiState state);
  void note(std::string_view code, std::string_view text);
  void declare_device(channel::Api api, std::uint16_t index, std::string_view name,
                      std::string_view uuid, std::uint64_t capacity_bytes);

 private:
  Process(const std::string& folder, Level level);
  static void attach();

  channel::Writer writer_;
  DeviceQueue device_queue_{writer_};
  Service service_{writer_.header(), device_queue_};
};

// "GPU-" or "MIG-" and 8-4-4-4-12 hex digits, as NVML spells a UUID.
std::string format_uuid(std::string_view prefix, const void* sixteen_bytes);

}  // namespace wattline::probe
