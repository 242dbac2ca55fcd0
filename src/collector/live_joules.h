#pragma once

#include <map>
#include <vector>

#include "analysis/energy/live_billing.h"
#include "channel/answers.h"
#include "channel/engine_reader.h"

namespace wattline::collector {

// Bills the engines of all of a collector's channels, since they share its meters, and writes the
// results back to each. Until there is an engine it only keeps the meters' last readings, which
// show the idle floor.
class LiveJoules {
 public:
  LiveJoules();
  LiveJoules(const LiveJoules&) = delete;
  LiveJoules& operator=(const LiveJoules&) = delete;

  // Both take on that channel's new engines. It must then be removed before it ends.
  void follow(channel::EngineReader& reader);
  void add(channel::EngineReader& reader, std::uint32_t engine, const ServingRecord& record);
  // Tells its engines that no more joules will come.
  void remove(channel::EngineReader& reader);

  void add(const DeviceSnapshot& snapshot) { billing_.add(snapshot); }

  // Writes back what is new. Once the sensors are no longer `polled`, it first settles all that it
  // can, and then tells the engines not to wait.
  void answer(Nanos now, bool polled);

 private:
  using EngineId = energy::LiveBilling::EngineId;

  struct Engine {
    channel::EngineReader* reader;
    std::uint32_t number;
    channel::EngineEnergy before;  // What earlier collectors found.

    [[nodiscard]] channel::Answers* answers() const { return reader->answers(number); }
  };

  void store_figures(EngineId id, const Engine& engine) const;

  energy::LiveBilling billing_;
  std::map<const channel::EngineReader*, std::vector<EngineId>> ids_;  // By number less one.
  std::map<EngineId, Engine> engines_;
  bool was_polled_ = false;
};

}  // namespace wattline::collector
