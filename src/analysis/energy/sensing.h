#pragma once

#include <deque>
#include <map>
#include <memory>

#include "analysis/energy/billing.h"
#include "analysis/energy/choice.h"
#include "analysis/energy/log_match.h"
#include "analysis/energy/range_log.h"
#include "analysis/energy/watch.h"
#include "model/flat_map.h"

namespace wattline::energy {

// A power log that takes the place of a source's own sensors.
struct LogOptions {
  std::shared_ptr<const MeterLog> log;
  std::vector<std::string> gpus;  // See `match_in_log`.
};

// A time for which an earlier source has counted a meter.
struct CountedTime {
  std::string id;
  std::optional<std::int64_t> index;
  Period period;
};

// A kernel that is held back for its launch.
struct AwaitedWork {
  TrackId stream;
  Period run;
  Unit unit;
  std::uint32_t every;
  bool has_launch;
};

// Joins the work of one source to the sensors of the devices that ran it. Work is held until the
// readings of its time are in, and then only totals are kept.
class Sensing {
 public:
  Sensing(const Tracks& tracks, LogOptions log, Period traced, Period window, Units units,
          std::vector<CountedTime> earlier);

  // It had one chance in `every` of being traced.
  void add_work(TrackId stream, Period run, const Unit& unit, std::uint32_t every);
  void expect_work(TrackId stream) {
    if (!log_.log) worker_of(stream);
  }
  // `first_start` is that of the range's first piece.
  void open_range(const SpanBegin& span, RangeRows rows, Nanos first_start);
  void close_range(const SpanEnd& span);
  void add(const Sample& sample);
  void add(const HealthChange& change);
  void add(const EngineStep& step);
  void charge_requests_through(FindCharge find) { find_charge_ = std::move(find); }
  using FindUntraced = std::function<std::vector<Period>(TrackId device, Period)>;
  void find_untraced_through(FindUntraced all, FindUntraced unrecorded) {
    find_untraced_ = std::move(all);
    find_unrecorded_ = std::move(unrecorded);
  }
  void saw_launch() { has_launches_ = true; }

  // Work from before this time must be added before the next sample.
  [[nodiscard]] static Nanos due_by(const Sample& sample) {
    return sample.time - patience + Meter::overlap;
  }

  // Returns the devices, in the order of their first readings, with `is_used` decided.
  std::deque<Watch>& finish(const SourceStatus& status, std::vector<Note>& notes);
  [[nodiscard]] const Billing& billing() const { return billing_; }

  // What `finish` would give, but for the last seconds. It changes no later result, and is not for
  // a log.
  struct Preview {
    std::deque<Watch> watches;
    Billing billing;

    Preview(std::deque<Watch> copies, const Billing& original)
        : watches(std::move(copies)), billing(original, watches) {}
  };
  std::unique_ptr<Preview> preview(const SourceStatus& status, std::span<const AwaitedWork> awaited,
                                   std::vector<Note>& notes);

 private:
  // A kernel's record comes only once it has ended.
  static constexpr Nanos patience = 180 * second;

  // What OpenCL on the processor gives as its device's identity.
  static constexpr std::string_view processor_identity = "CPU";

  struct Worker {
    WorkLog log;
    TrackId device = no_track;  // Of the first process to use it.
    std::vector<Watch*> watches;
    bool was_sought_in_log = false;
  };

  // A watch is settled minutes late and in long stretches. Its draft is a copy that goes on from
  // there in short ones, and is replaced from time to time by a fresh copy.
  struct Draft {
    Watch watch;
    FlatMap<Charge> charges{};
    Nanos copied_at = 0;  // How far the watch was settled,
    Nanos first_fit = 0;  // and how much further the draft went at once.
  };

  void renew_drafts(Nanos until);
  void advance(Draft& draft, Nanos until, Nanos now, std::span<const AwaitedWork> awaited);
  void choose_used_among(std::deque<Watch>& watches, const SourceStatus& status,
                         std::vector<Note>& notes);
  void add_new_engines();
  void relink();
  void add_to(Watch& watch, SensorUse use, const Sample& sample);

  [[nodiscard]] Period reported() const { return traced_.within(window_); }
  Worker* worker_of(TrackId track);
  Watch& add_watch(SensedDevice device);
  Watch* watch_of(TrackId track);
  Watch& watch_of_logged(std::size_t index);
  void link();
  void add_engine(TrackId track);
  void link_engines();
  void note_if_settled(const EngineStep& step);
  [[nodiscard]] std::vector<Watch*> watches_named(const std::string& device);
  void add_use_by_engines(DeviceUse& usage, bool has_meter, std::vector<Note>& notes);
  void settle(Watch& watch, Nanos until);
  void forget_unneeded_ranges(Nanos now);
  void make_room(WorkLog& log, const std::vector<Watch*>& watches);
  [[nodiscard]] Evidence evidence_for(const Watch& watch, const Units& units) const;

  const Tracks& tracks_;
  LogOptions log_;
  Period traced_;
  Period window_;
  Units units_;
  std::vector<CountedTime> earlier_;
  RangeLog ranges_;
  bool has_launches_ = false;
  std::map<TracedDevice, Worker> workers_;
  std::vector<Worker*> worker_by_track_;
  std::deque<Watch> watches_;
  FlatMap<Watch*> watch_by_key_;  // By track, or by index in the log.
  std::vector<Watch*> processors_;
  StepLog steps_;
  Nanos steps_until_ = end_of_time;  // See `Evidence`.
  bool has_late_steps_ = false;
  FindCharge find_charge_;
  FindUntraced find_untraced_;
  FindUntraced find_unrecorded_;
  Billing billing_{tracks_, watches_};
  Nanos next_settling_ = 0;
  Nanos next_forgetting_ = 0;
  std::vector<Note> notes_;
  TrackId tracks_seen_ = 1;
  std::map<std::uint32_t, Draft> drafts_;  // By the watch's number. None until a preview.
};

}  // namespace wattline::energy
