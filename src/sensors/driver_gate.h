// Keeps polls out of the way of a fork and of exit, in a process that is not ours.
#pragma once

namespace wattline::sensors {

// Held around each poll. It waits out a fork. Once exit has begun it opens only for a poll that
// somebody waits for, since the others would run beside the driver's own exit handlers.
class DriverGate {
 public:
  explicit DriverGate(bool is_awaited);
  DriverGate(const DriverGate&) = delete;
  DriverGate& operator=(const DriverGate&) = delete;
  ~DriverGate();

  [[nodiscard]] bool is_open() const { return is_open_; }

 private:
  bool is_open_;
};

// From now on a fork, whose child would inherit the driver's locks, and exit each wait a moment for
// the polls under way. Call it once the driver has registered its exit handlers.
void guard_fork_and_exit();

// Of all samplers, stopped ones included.
int polls_under_way();

}  // namespace wattline::sensors
