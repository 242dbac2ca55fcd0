#pragma once

#include <deque>
#include <unordered_map>

#include "analysis/energy/live_billing.h"
#include "analysis/energy/meter.h"

namespace wattline::energy {

// What one engine's requests have been charged so far, while it runs.
class LiveEngine {
 public:
  // Of those that are open, and of those that have ended and wait for readings.
  static constexpr std::size_t most_requests = 131'072;

  LiveEngine(const EngineSteps& steps, std::vector<std::string> named)
      : devices(std::move(named)), steps_(steps) {}

  void add(HeldStep& step);
  void add(const RequestEnd& end);
  void await_step(Nanos start) { open_since_ = start; }

  [[nodiscard]] const EngineSteps& steps() const { return steps_; }
  [[nodiscard]] Nanos charged_until() const { return charged_until_; }
  [[nodiscard]] bool awaits_readings() const { return steps_.last_end > charged_until_; }
  // Whether a step that has not been seen yet is likely to be running.
  [[nodiscard]] bool may_be_stepping(Nanos now) const;
  // From when the steps that were seen ran beside one that is open; else the end of time.
  [[nodiscard]] Nanos unsure_from(Nanos now) const;

  // Charges the steps that have ended by `until`, from each of its meters.
  void charge(std::span<const Meter::Preview* const> meters, Nanos until);
  // Leaves those steps unmetered.
  void pass_over(Nanos until);
  // Tells of the requests that have nothing more to wait for.
  void deliver(const LiveBilling::Receiver& receiver);
  // Moves the last second on to end at `time`, and says whether that changed it.
  bool age(Nanos time);

  std::vector<std::string> devices;
  std::optional<LiveBilling::Figures> figures;

 private:
  struct Open {
    double joules = 0;
    std::uint64_t steps = 0;
    Nanos last_seen = 0;
    double seconds = 0;           // In steps.
    double doubtful_seconds = 0;  // Of those, how many were shared out without a late step.
  };
  struct Ended {
    RequestNumber number;
    std::uint64_t steps;
    Nanos due;  // The end of the last step before it.
  };
  struct Recent {
    Nanos time;
    double joules;
    std::uint64_t tokens;
  };

  void count(Recent step);
  void doubt_those_beside_late_steps();
  void forget_stale();

  const EngineSteps& steps_;
  Nanos charged_until_ = 0;
  Nanos open_since_ = 0;
  Nanos late_from_ = end_of_time;
  std::unordered_map<RequestNumber, Open> open_;
  std::deque<Ended> ended_;
  std::deque<Recent> recent_;
};

}  // namespace wattline::energy
