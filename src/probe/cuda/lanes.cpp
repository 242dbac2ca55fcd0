#include "probe/cuda/lanes.h"

#include <cmath>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>

#include "probe/cuda/events.h"
#include "probe/process.h"
#include "probe/thread_state.h"

namespace wattline::probe::cuda {
namespace {

constexpr std::size_t most_lane_contexts = 64;
constexpr std::size_t most_event_pairs = 1'024;  // Of a context.
constexpr std::size_t most_open_lanes = 256;

// It goes on in a fork, where the parent's lanes are then unknown.
constinit std::atomic<std::uint64_t> last_lane{0};

struct EventPair {
  CUevent start = nullptr;
  CUevent end = nullptr;
  std::uint32_t histogram = 0;  // 0 unless its time is awaited.
};

struct EventPool {
  CUdevice device = 0;
  std::uint64_t last_used = 0;  // By the lane of this number.
  std::size_t pairs = 0;
  std::vector<EventPair> free;
  std::deque<EventPair> ended;
};

struct OpenLane {
  EventPair pair;
  unsigned long long context = 0;
  CUstream stream = nullptr;
  pthread_t thread{};
};

// Events are never destroyed: they go with their context. They are recorded outside the lock, since
// that waits while the stream's queue is full.
class LaneTimer {
 public:
  LaneTimer(Process& process, const Events& events) : process_(process), events_(events) {}

  static LaneTimer* current();
  static LaneTimer* get();

  std::uint64_t begin(std::uint32_t histogram, CUstream stream);
  void end(std::uint64_t id);
  void collect(LaneSweep sweep);

 private:
  static void at_exit();
  [[nodiscard]] bool record(CUevent& event, CUstream stream) const;

  // These need the lock.
  EventPool& pool_for(const Context& context);
  std::optional<EventPair> take_pair(EventPool& pool);
  void put_back(OpenLane lane);
  void poll(EventPool& pool, bool asks_all);
  void poll_current();
  void keep_time(EventPair& pair);
  void give_up(EventPair& pair);

  Process& process_;
  const Events& events_;
  std::atomic<bool> has_exited_{false};  // The driver may be gone.
  std::mutex mutex_;
  std::map<unsigned long long, EventPool> pools_;  // By context.
  std::map<std::uint64_t, OpenLane> open_;
};

constinit std::atomic<LaneTimer*> lane_timer{nullptr};

LaneTimer* LaneTimer::current() {
  LaneTimer* timer = lane_timer;
  return timer && &timer->process_ == Process::current() && !timer->has_exited_ ? timer : nullptr;
}

LaneTimer* LaneTimer::get() {
  LaneTimer* before = lane_timer;
  Process* process = Process::current();
  if (before && &before->process_ == process) return current();
  const Events* events = process ? Events::find() : nullptr;
  // With a context, CUDA has registered its own exit handlers, and so ours runs before them.
  if (!events || !events->current_context()) return nullptr;
  auto made = std::make_unique<LaneTimer>(*process, *events);
  if (!lane_timer.compare_exchange_strong(before, made.get())) return current();
  static_cast<void>(std::atexit(at_exit));
  return made.release();
}

void LaneTimer::at_exit() {
  LaneTimer* timer = current();
  if (!timer) return;
  guarded([&] {
    timer->collect(LaneSweep::last);
    const std::lock_guard lock(timer->mutex_);
    for (auto& [id, lane] : timer->open_) timer->give_up(lane.pair);
  });
  timer->has_exited_ = true;
}

bool LaneTimer::record(CUevent& event, CUstream stream) const {
  CUevent made = event;
  if (!made && events_.create(&made, CU_EVENT_DEFAULT) != CUDA_SUCCESS) return false;
  event = made;
  return events_.record(event, stream) == CUDA_SUCCESS;
}

// Nothing tells that a context is gone, so the one that was used longest ago makes room.
EventPool& LaneTimer::pool_for(const Context& context) {
  if (pools_.size() == most_lane_contexts && !pools_.contains(context.id)) {
    const auto oldest =
        std::ranges::min_element(pools_, {}, [](const auto& it) { return it.second.last_used; });
    for (EventPair& pair : oldest->second.ended) give_up(pair);
    pools_.erase(oldest);
  }
  EventPool& pool = pools_[context.id];
  pool.device = context.device;
  pool.last_used = last_lane;
  return pool;
}

std::optional<EventPair> LaneTimer::take_pair(EventPool& pool) {
  poll(pool, false);
  if (pool.free.empty()) {
    if (pool.pairs == most_event_pairs) return std::nullopt;
    ++pool.pairs;
    return EventPair{};
  }
  const EventPair pair = pool.free.back();
  pool.free.pop_back();
  return pair;
}

void LaneTimer::put_back(OpenLane lane) {
  give_up(lane.pair);
  const auto pool = pools_.find(lane.context);
  if (pool != pools_.end()) pool->second.free.push_back(lane.pair);
}

void LaneTimer::give_up(EventPair& pair) {
  if (std::exchange(pair.histogram, 0) != 0) process_.count(Loss::untimed_lanes);
}

void LaneTimer::keep_time(EventPair& pair) {
  const std::uint32_t epoch = current_epoch();
  ThreadState* thread = pair.histogram == 0 || epoch == 0 ? nullptr : ThreadState::get(epoch);
  float ms = -1;
  if (thread && events_.elapsed_ms(&ms, pair.start, pair.end) == CUDA_SUCCESS && ms >= 0 &&
      ms < 1e12F) {
    thread->cells().record(std::exchange(pair.histogram, 0), std::llround(ms * 1e6), 1);
  }
}

// One that still runs goes to the back, so that a stream that hangs holds up no other.
void LaneTimer::poll(EventPool& pool, bool asks_all) {
  for (std::size_t left = pool.ended.size(); left > 0; --left) {
    EventPair pair = pool.ended.front();
    pool.ended.pop_front();
    const CUresult result = events_.query(pair.end);
    if (result == CUDA_ERROR_NOT_READY) {
      pool.ended.push_back(pair);
      if (asks_all) continue;
      return;
    }
    if (result == CUDA_SUCCESS) keep_time(pair);
    give_up(pair);
    pool.free.push_back(pair);
  }
}

void LaneTimer::poll_current() {
  const std::optional<Context> context = events_.current_context();
  const auto pool = context ? pools_.find(context->id) : pools_.end();
  if (pool != pools_.end()) poll(pool->second, true);
}

std::uint64_t LaneTimer::begin(std::uint32_t histogram, CUstream stream) {
  const std::optional<Context> context = events_.current_context();
  if (!context || !events_.is_open_to_events(stream)) return 0;
  const RelaxedCaptureMode relaxed(events_);
  if (!relaxed) return 0;
  const std::uint64_t id = ++last_lane;
  std::unique_lock lock(mutex_);
  const std::optional<EventPair> pair = take_pair(pool_for(*context));
  if (!pair) return 0;
  lock.unlock();

  OpenLane lane{*pair, context->id, stream, pthread_self()};
  const bool has_begun = record(lane.pair.start, stream);
  lock.lock();
  if (!has_begun) {
    put_back(lane);
    return 0;
  }
  if (open_.size() == most_open_lanes) put_back(open_.extract(open_.begin()).mapped());
  lane.pair.histogram = histogram;
  open_.emplace(id, lane);
  return id;
}

void LaneTimer::end(std::uint64_t id) {
  std::unique_lock lock(mutex_);
  const auto open = open_.extract(id);
  if (!open) return;
  lock.unlock();

  OpenLane& lane = open.mapped();
  const std::optional<Context> context = events_.current_context();
  const bool is_same_stream =
      context && context->id == lane.context &&
      (lane.stream != CU_STREAM_PER_THREAD || pthread_equal(lane.thread, pthread_self()) != 0);
  const RelaxedCaptureMode relaxed(events_);
  const bool has_ended = relaxed && is_same_stream && events_.is_open_to_events(lane.stream) &&
                         record(lane.pair.end, lane.stream);
  lock.lock();
  const auto pool = pools_.find(lane.context);
  if (!has_ended || pool == pools_.end()) return put_back(lane);
  poll(pool->second, false);
  pool->second.ended.push_back(lane.pair);
}

void LaneTimer::collect(LaneSweep sweep) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::all_of(pools_, [](const auto& it) { return it.second.ended.empty(); })) return;
  const RelaxedCaptureMode relaxed(events_);
  const bool may_ask = relaxed && current_epoch() != 0;
  if (may_ask) poll_current();
  if (sweep == LaneSweep::own_context) return;
  for (auto& [context, pool] : pools_) {
    if (may_ask && !pool.ended.empty()) {
      const PrimaryContextVisit visit(events_, pool.device);
      poll_current();
    }
    if (sweep != LaneSweep::last) continue;
    for (EventPair& pair : pool.ended) give_up(pair);
  }
}

}  // namespace

std::uint64_t begin_lane(std::uint32_t histogram, void* stream) noexcept {
  std::uint64_t id = 0;
  guarded([&] {
    LaneTimer* timer = histogram == 0 ? nullptr : LaneTimer::get();
    if (timer) id = timer->begin(histogram, static_cast<CUstream>(stream));
  });
  if (id == 0) count_loss(Loss::untimed_lanes);
  return id;
}

void end_lane(std::uint64_t lane) noexcept {
  LaneTimer* timer = LaneTimer::current();
  if (timer && !guarded([&] { timer->end(lane); })) count_loss(Loss::untimed_lanes);
}

void collect_lanes(LaneSweep sweep) noexcept {
  if (LaneTimer* timer = LaneTimer::current()) guarded([&] { timer->collect(sweep); });
}

}  // namespace wattline::probe::cuda
