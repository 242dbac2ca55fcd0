// The requests of one source that are open, or that its summary may list.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "analysis/energy/charge.h"
#include "analysis/serving/causes.h"
#include "model/summary.h"

namespace wattline::serving {

// What is needed of a request only until it is timed. Most that are kept have been, and this would
// be half of their memory.
class Untimed {
 public:
  struct State {
    TokenCounts seen{};  // In its records but for its end.
    Causes causes;
  };

  Untimed() = default;
  Untimed(const Untimed& other)
      : state_(other.state_ ? std::make_unique<State>(*other.state_) : nullptr) {}
  Untimed& operator=(const Untimed&) = delete;

  explicit operator bool() const { return state_ != nullptr; }
  State& operator*() { return *state_; }
  State* operator->() { return state_.get(); }
  const State* operator->() const { return state_.get(); }
  void reset() { state_.reset(); }

 private:
  std::unique_ptr<State> state_ = std::make_unique<State>();
};

// What its parts of steps read and write comes first.
struct Request {
  TrackId account = no_track;
  TrackId engine = no_track;
  std::uint32_t held = 0;  // Records of it that wait to be timed. It is not forgotten before them.
  bool has_begin = false;  // Whether that record was seen.
  bool has_end = false;
  bool is_listed = true;
  bool is_sought = false;
  bool may_lack_steps = false;  // Once it is timed.
  Outcome outcome = Outcome::unfinished;
  Nanos gpu_ns = 0;
  Nanos billed_ns = 0;  // Of that, in the window.
  Nanos earliest = 0;   // The ledger's scratch, among steps that overlap.
  std::uint64_t last_record = 0;
  Nanos first_token = 0;
  Nanos last_token = 0;
  Untimed untimed;

  RequestNumber number = 0;
  SharedText id;
  Nanos arrival = 0;
  Nanos end = 0;
  Nanos first_step = 0;
  std::uint64_t steps = 0;
  TokenCounts tokens{};
  ByCause by_cause_ns{};
  SharedText stalled_behind;  // Empty if nothing held it.
  energy::Charge charge{};

  void see(const StepPart& part, Nanos step_end);
  void see(const RequestEnd& record);
  // Of one whose end was not seen, once nothing of it is held.
  void give_up_at(Nanos time);
  void time(const Timeline& timeline);

  // Its causes are final.
  [[nodiscard]] bool is_timed() const { return !untimed; }
  [[nodiscard]] RequestSummary summary(const Tracks& tracks) const;
};

// A request keeps its address until it is forgotten.
class Requests {
 public:
  // As in the library, so that any more have lost their ends.
  static constexpr std::size_t most_open_in_engine = 65'536;

  Request* find(TrackId engine, RequestNumber number);
  Request& add(TrackId engine, TrackId account, RequestNumber number);

  [[nodiscard]] bool is_due_for_pruning() const { return all_.size() >= prune_at_; }
  // Forgets those that ended a while ago and will never be listed, and past `most_open` the open
  // ones that have been quiet for longest, which `abandon` is given first.
  void prune(std::size_t most_open, const std::function<void(const Request&)>& abandon);

  std::vector<Request*> open();  // Those last heard of come first.
  std::vector<const Request*> listed();

  // Makes this a view of `original` that has copies of its own of the requests that are held.
  void copy_held_from(const Requests& original);

 private:
  using Key = std::pair<TrackId, RequestNumber>;
  struct Hash {
    // Neighbouring numbers, which steps look up together, stay neighbours.
    std::size_t operator()(const Key& key) const noexcept {
      return mix_bits(mix_bits(key.first) + (key.second >> 16)) + (key.second & 0xffff);
    }
  };

  std::unordered_map<Key, Request, Hash> by_key_;
  std::vector<Request*> all_;  // In the order of their first records, and so nearly of arrival.
  std::size_t prune_at_ = 0;
};

}  // namespace wattline::serving
