// When the GPUs of each engine were throttled, and by how much.
#pragma once

#include <map>
#include <set>

#include "analysis/energy/sensing.h"

namespace wattline::serving {

// Of a period, on the GPU that was throttled most.
struct Slowdown {
  // The share that the GPU's top clock would have saved, if all the work scales with the clock.
  double by_clock = 0;
  double most = 0;  // The largest share that throttling can explain.
};

// A GPU that nothing shows to be an engine's is not taken for it.
class ThrottleLog {
 public:
  ThrottleLog(const Tracks& tracks, energy::LogOptions log);

  void add(const Sample& sample);
  void saw_work(TrackId stream) {
    if (stream != last_stream_) worked_.insert(tracks_.device_of(last_stream_ = stream));
  }

  // It knows each sensor's last few thousand changes.
  Slowdown during(TrackId engine, energy::Period period);

 private:
  // A value below zero is unknown.
  struct Gpu {
    std::vector<Poll> reasons;
    std::vector<Poll> clock_mhz;
    double top_mhz = 0;
    bool is_held = false;

    [[nodiscard]] Slowdown during(energy::Period period) const;
  };

  [[nodiscard]] std::vector<energy::TracedDevice> devices_of(TrackId engine) const;
  std::vector<const Gpu*> sensed_gpus_of(TrackId engine);
  std::vector<const Gpu*> logged_gpus_of(TrackId engine);

  const Tracks& tracks_;
  energy::LogOptions log_;
  std::map<std::size_t, Gpu> gpus_;  // By the track of their sensors, or by index in the log.
  std::map<std::string, TrackId, std::less<>> sensors_by_id_;
  std::set<TrackId> worked_;
  TrackId last_stream_ = no_track;
  std::size_t news_ = 0;  // Counts what may change whose a GPU is, beside `worked_`.
  std::size_t matched_at_ = 0;
  std::map<TrackId, std::vector<const Gpu*>> by_engine_;
};

}  // namespace wattline::serving
