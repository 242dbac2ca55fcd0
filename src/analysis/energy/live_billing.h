#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "model/device_snapshot.h"
#include "model/serving_summary.h"

namespace wattline::energy {

// Gives finished requests their joules while a server runs, by the report's method but with only
// the readings so far. It reads no clock, and its memory is bounded.
class LiveBilling {
 public:
  using EngineId = std::uint32_t;
  // Gets each finished request once, unless some of its steps are missing, were not metered, or
  // were charged without one that ran beside them.
  using Receiver = std::function<void(EngineId, RequestNumber, double joules)>;

  // Above idle, as far as the readings are in.
  struct Figures {
    double joules = 0;
    std::uint64_t output_tokens = 0;
    double last_second_j = 0;
    std::uint64_t last_second_tokens = 0;
    // Good for estimates of work like that so far, even where the terms cannot be told apart.
    std::optional<TokenCosts> costs;
  };

  explicit LiveBilling(Receiver receiver);
  ~LiveBilling();

  // Without UUIDs, it shares every meter that counts. An id is never 0, and never given twice.
  EngineId add_engine(std::span<const std::string> devices);
  void remove_engine(EngineId engine);

  // It may repeat readings. Those from before the first step show the idle floor.
  void add(const DeviceSnapshot& snapshot);
  // Their tracks are ignored.
  void add(EngineId engine, const EngineStep& step);
  void add(EngineId engine, const RequestEnd& end);
  // The start of its oldest step that is still open, or 0. The steps beside it wait for its end.
  void await_step(EngineId engine, Nanos start);

  // Both charge what they can, call the receiver, and say whether any figure may have changed. The
  // first costs next to nothing between readings. The second does not wait for the meter's lag.
  bool settle(Nanos now);
  bool flush(Nanos now);

  // Empty until any sensor has been polled.
  [[nodiscard]] std::optional<bool> is_metered(EngineId engine) const;
  // Empty until a step has been charged.
  [[nodiscard]] std::optional<Figures> figures(EngineId engine) const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace wattline::energy
