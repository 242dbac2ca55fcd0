#include "sensors/sampler.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

#include "sensors/board.h"
#include "sensors/dither.h"
#include "sensors/driver_gate.h"
#include "sensors/sources.h"

namespace wattline::sensors {
namespace {

using std::chrono::nanoseconds;
using std::chrono::steady_clock;

constexpr Nanos watch_interval = 500 * millisecond;
constexpr Nanos patience_at_end = 500 * millisecond;

Nanos read_clock(clockid_t id) {
  timespec time{};
  clock_gettime(id, &time);
  return time.tv_sec * second + time.tv_nsec;
}

Note hung_note(const Job& job) {
  if (!job.if_hung.code.empty()) return job.if_hung;
  const std::string what = job.expected.empty()
                               ? "a device in sysfs"
                               : job.expected.front().name + " (" + job.expected.front().id + ")";
  return {"sensor_no_answer", "The driver of " + what +
                                  " stopped answering, so readings of it are missing. The "
                                  "kernel's log (`dmesg`) may say why."};
}

// GPUs first, each before its instances. A shorter id first puts "zone2" before "zone10".
void sort_for_people(std::vector<DeviceSnapshot>& devices) {
  std::map<std::string, std::int64_t> places;
  for (const DeviceSnapshot& device : devices) places[device.id] = device.index.value_or(INT64_MAX);
  std::ranges::sort(devices, {}, [&](const DeviceSnapshot& device) {
    const bool is_part = !device.parent_id.empty();
    return std::tuple(device.kind, places[is_part ? device.parent_id : device.id], is_part,
                      device.index, device.backend, device.name, device.id.size(), device.id);
  });
}

std::vector<Job> finders(const Settings& settings) {
  std::vector<Job> jobs{find_nvml(settings), find_rapl(settings), find_hwmon(settings)};
  if (settings.only_meters) return jobs;
  jobs.insert(jobs.end(), {find_thermal_zones(settings), find_host(settings)});
  return jobs;
}

}  // namespace

// Every thread holds a share of this, so one that was abandoned can still return. The mutex is
// never held during a poll.
class Sampler::State : public std::enable_shared_from_this<State> {
 public:
  explicit State(const Settings& settings) : now_(settings.now), board_(settings.observer) {
    if (!now_) now_ = [] { return read_clock(CLOCK_REALTIME); };
  }

  void start(std::vector<Job> jobs) {
    const std::lock_guard lock(mutex_);
    if (start_thread([this] { watch(); })) add(std::move(jobs));
  }

  Batch take() {
    const std::lock_guard lock(mutex_);
    return board_.take();
  }

  Batch survey() {
    std::unique_lock lock(mutex_);
    progress_.wait(
        lock, [&] { return is_closed_ || std::ranges::all_of(workers_, &Worker::has_reported); });
    return sorted_batch(0);
  }

  Batch latest() {
    const std::lock_guard lock(mutex_);
    return sorted_batch(now_());
  }

  void refresh(Nanos patience) {
    std::unique_lock lock(mutex_);
    const std::uint64_t request = ++requests_;
    lock.unlock();  // Or the workers would wake only to wait for it.
    waking_.notify_all();
    lock.lock();
    progress_.wait_for(lock, nanoseconds(patience),
                       [&] { return is_closed_ || is_answered(request); });
  }

  void keep_only(std::set<std::string> ids) {
    const std::lock_guard lock(mutex_);
    kept_ = std::move(ids);
    for (Worker& worker : workers_) worker.is_done |= !is_kept(worker.job);
  }

  void stop() {
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    board_.expect_last_readings();
    stopping_.notify_all();
    waking_.notify_all();
    const auto is_awaited = [](const Worker& worker) {
      return !worker.is_done && !worker.is_hung &&
             (worker.job.at_end != AtEnd::nothing || worker.job.interval == 0);
    };
    progress_.wait_for(lock, nanoseconds(patience_at_end),
                       [&] { return is_closed_ || std::ranges::none_of(workers_, is_awaited); });
    if (is_closed_) return;
    for (Worker& worker : workers_) {
      if (is_awaited(worker) && worker.job.at_end != AtEnd::tries_a_poll) give_up_on(worker);
    }
    is_closed_ = true;
    now_ = [last = now_()] { return last; };
    progress_.notify_all();
  }

  [[nodiscard]] Nanos cpu_ns() const { return cpu_ns_; }

 private:
  struct Worker {
    Job job;
    std::size_t number = 0;
    std::optional<Nanos> waited;  // For the poll under way, as the watch has counted it.
    std::uint64_t answered = 0;   // The requests made before its last poll began.
    bool has_reported = false;
    bool is_hung = false;
    bool is_done = false;
  };

  Batch sorted_batch(Nanos now) {
    Batch batch{board_.devices(now), board_.take().notes};
    sort_for_people(batch.snapshots);
    return batch;
  }

  [[nodiscard]] bool is_answered(std::uint64_t request) const {
    return std::ranges::all_of(workers_, [&](const Worker& worker) {
      return worker.answered >= request || worker.is_hung || worker.is_done;
    });
  }

  [[nodiscard]] bool is_kept(const Job& job) const {
    return !kept_ || (!job.expected.empty() && kept_->contains(job.expected.front().id));
  }

  bool start_thread(std::function<void()> body) {
    // A new thread inherits its creator's mask, so it has no moment with signals open.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = true;
    try {
      std::thread([self = shared_from_this(), run = std::move(body)] {
        pthread_setname_np(pthread_self(), "wattline-sensor");
        run();
      }).detach();
    } catch (const std::system_error& error) {
      has_started = false;
      board_.add(
          {"sensor_no_thread", "Some sensors are not read, since no thread can be started (" +
                                   error.code().message() + "). Raise `ulimit -u`."});
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return has_started;
  }

  void add(std::vector<Job> jobs) {
    for (Job& job : jobs) {
      if (!is_kept(job)) continue;
      Worker& worker = workers_.emplace_back(Worker{std::move(job), workers_.size()});
      if (!start_thread([this, &worker] { work(worker); })) workers_.pop_back();
    }
  }

  void count_own_time() {
    thread_local Nanos counted = 0;
    const Nanos used = read_clock(CLOCK_THREAD_CPUTIME_ID);
    cpu_ns_ += used - std::exchange(counted, used);
  }

  void give_up_on(Worker& worker) {
    worker.is_hung = worker.has_reported = true;
    board_.fail(worker.number, worker.job.expected, Unavailable::no_answer, now_());
    board_.add(hung_note(worker.job));
    progress_.notify_all();
  }

  // Counts its own turns and not the clock, so that a process that was suspended in the middle of
  // a poll does not blame the driver.
  void watch() {
    std::unique_lock lock(mutex_);
    while (!stopping_.wait_for(lock, nanoseconds(watch_interval), [&] { return is_stopping_; })) {
      for (Worker& worker : workers_) {
        if (!worker.waited || worker.is_hung) continue;
        *worker.waited += watch_interval;
        if (*worker.waited > worker.job.patience) give_up_on(worker);
      }
      count_own_time();
    }
  }

  void poll(Worker& worker, bool is_last, std::unique_lock<std::mutex>& lock) {
    const auto now = [this] {
      const std::lock_guard held(mutex_);
      return now_();
    };
    Poll poll{now, is_last};
    const std::uint64_t request = requests_;
    const bool is_awaited = is_last || !worker.has_reported || request > worker.answered;
    bool has_run = true;
    bool has_failed = false;
    worker.waited = 0;
    lock.unlock();
    try {
      const DriverGate gate(is_awaited);
      has_run = gate.is_open();
      if (has_run) worker.job.read(poll);
    } catch (const std::exception&) {
      has_failed = true;
    }
    lock.lock();
    worker.waited.reset();
    if (is_closed_ || !has_run) return;

    // The times of a poll that hung are too vague to use, and earlier than its `no_answer`.
    const bool is_stale = std::exchange(worker.is_hung, false) && worker.job.interval != 0;
    if (has_failed) {
      board_.fail(worker.number, worker.job.expected, Unavailable::read_failed, now_());
    } else if (!is_stale) {
      board_.post(worker.number, std::move(poll.devices), now_());
    }
    for (const Note& note : poll.notes) board_.add(note);
    add(std::move(poll.jobs));
    const bool was_asked = std::exchange(worker.answered, request) < request;
    if (!std::exchange(worker.has_reported, true) || (was_asked && is_answered(request))) {
      lock.unlock();
      progress_.notify_all();
      lock.lock();
    }
    count_own_time();
  }

  void work(Worker& worker) {
    Dither dither(worker.job.interval);
    steady_clock::time_point due = steady_clock::now();
    std::unique_lock lock(mutex_);
    while (!is_closed_ && !worker.is_done) {
      const bool is_last = is_stopping_ || worker.job.interval == 0;
      poll(worker, is_last, lock);
      if (is_last) break;
      // A slow driver still gets a rest, and polls that were missed are not made up.
      const nanoseconds step(dither.next());
      due = std::max(due + step, steady_clock::now() + step / 2);
      const auto is_asked = [&] { return is_stopping_ || requests_ > worker.answered; };
      if (waking_.wait_until(lock, due, is_asked)) due = steady_clock::now();
      if (is_stopping_ && worker.job.at_end == AtEnd::nothing) break;
    }
    worker.is_done = true;
    progress_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable stopping_;
  std::condition_variable waking_;
  std::condition_variable progress_;
  std::function<Nanos()> now_;
  Board board_;
  std::deque<Worker> workers_;
  std::optional<std::set<std::string>> kept_;
  std::uint64_t requests_ = 0;
  bool is_stopping_ = false;
  bool is_closed_ = false;
  std::atomic<Nanos> cpu_ns_ = 0;
};

Sampler::Sampler(const Settings& settings) : Sampler(settings, finders(settings)) {}

Sampler::Sampler(const Settings& settings, std::vector<Job> jobs)
    : state_(std::make_shared<State>(settings)) {
  state_->start(std::move(jobs));
}

Sampler::~Sampler() { stop(); }
Batch Sampler::take() { return state_->take(); }
Batch Sampler::survey() { return state_->survey(); }
Batch Sampler::latest() { return state_->latest(); }
void Sampler::refresh(Nanos patience) { state_->refresh(patience); }
void Sampler::keep_only(std::set<std::string> ids) { state_->keep_only(std::move(ids)); }
void Sampler::stop() { state_->stop(); }
Nanos Sampler::cpu_ns() const { return state_->cpu_ns(); }

bool is_inside_a_driver() { return polls_under_way() > 0; }

}  // namespace wattline::sensors
