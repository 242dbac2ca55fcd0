// Uses of the C++ interface that need a process of their own. The first argument names one.
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <thread>
#include <wattline/wattline.hpp>

namespace {

std::atomic<int> allocations = 0;

// Makes every hot call, with text too long to be copied without an allocation.
struct Instruments {
  const std::string text = std::string(100, 'x');
  const wattline::Name name{"name"};
  const wattline::Track track = wattline::track("track");
  const wattline::Track gpu = wattline::device("gpu");
  const wattline::Counter counter = wattline::counter("counter");
  const wattline::Gauge gauge = wattline::gauge("gauge");
  const wattline::Info info = wattline::info("info");
  const wattline::Timer timer = wattline::timer("timer");
  const wattline::Kernel kernel = wattline::kernel("kernel");
  const wattline::serving::Engine engine{"model"};

  void use(std::int64_t now) const {
    const std::string_view view = text;
    WATTLINE_SPAN("literal");
    const wattline::Span spans[] = {wattline::span(name), wattline::span(text),
                                    wattline::span(view), wattline::step(),
                                    track.span(view),     track.span(name, 7)};
    wattline::mark(view);
    wattline::event(view, view, {{view, view}, {"count", 1}});
    gpu.record(view, now - 1, now, wattline::launch());
    counter.add();
    counter.add(0.5);
    gauge.set(1);
    gauge.add(1);
    info.set(view);
    timer.record(0.5);
    timer.record(std::chrono::seconds(1));
    const auto timing = timer.time();
    const auto execution = kernel.time();
    kernel.record(1);
    kernel.allocated(1);
    kernel.freed(1);
    kernel.messages(1);
    kernel.energy(1);
  }

  void serve(std::int64_t now) const {
    const std::string_view view = text;
    auto request = engine.request(view, 2, view);
    request.cached(1);
    const auto phase = engine.phase(view);
    const auto lane = engine.lane(view);
    engine.step().prefill(request, 1);
    engine.record_step({wattline::serving::decode(request)}, now);
    engine.tick();
    engine.record_phase(view, std::chrono::seconds(1));
    engine.count(wattline::serving::Event::stream_sync);
    engine.kv_blocks(1, 2);
    engine.state_slots(1, 2);
    engine.prefix_lookup(1);
    engine.verify(2, 1);
    engine.draft(0.5, true);
    request.preempt();
    request.finish();
  }
};

void protect_the_librarys_code(int protection) {
  const auto visit = [](dl_phdr_info* object, std::size_t, void* wanted) {
    if (!std::strstr(object->dlpi_name, "libwattline")) return 0;
    for (int index = 0; index < object->dlpi_phnum; ++index) {
      const auto& part = object->dlpi_phdr[index];
      if (part.p_type != PT_LOAD || !(part.p_flags & PF_X)) continue;
      const std::uintptr_t start = object->dlpi_addr + part.p_vaddr;
      const std::uintptr_t page = start - start % getpagesize();
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      return mprotect(reinterpret_cast<void*>(page), start - page + part.p_memsz,
                      *static_cast<int*>(wanted)) == 0
                 ? 1
                 : 0;
    }
    return 0;
  };
  if (dl_iterate_phdr(visit, &protection) != 1) std::abort();
}

// Any call into the library, and so any reading of its clock, would crash this. It then waits for
// its input to end, so that the test can look at the process.
void off() {
  const Instruments instruments;
  std::printf("%s\n", wattline::level_name(wattline::level()));
  protect_the_librarys_code(PROT_READ);
  allocations = 0;
  instruments.use(1);
  instruments.serve(1);
  const int made = allocations;
  protect_the_librarys_code(PROT_READ | PROT_EXEC);
  std::printf("%d allocations\n", made);
  std::fflush(stdout);
  std::getchar();
}

std::int64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void timeline() {
  for (int step = 0; step < 3; ++step) {
    const auto whole = wattline::step();
    WATTLINE_SPAN(__func__);
    wattline::span(std::string_view("view and more", 4)).end();
    wattline::span("number " + std::to_string(step % 2)).end();
  }
  wattline::mark("saved");
  wattline::event("cache", "miss", {{"bytes", 4096}, {"age", 0.5}, {"cold", true}, {"key", "k1"}});

  const auto gemm = wattline::kernel("gemm");
  gemm.record(1500);
  gemm.reset();
  gemm.record(500, false);
  gemm.energy(0.25);
}

void dimensions() {
  const auto worker = wattline::track("worker", {{"shard", 7, "east"}});
  wattline::track("inner", {{"stage", "decode"}}, worker).span("work").end();
  worker.span("work").end();
  wattline::track("refused", {{"shard", 8}}, worker);
  wattline::track("worker", {{"shard", 7, "west"}}).span("work").end();
  wattline::track("worker", {{"shard", "7"}}).span("work").end();
  const auto around = worker.span("around");
  wattline::span("work").end();
  wattline::kernel("gemm", {{"shard", 9}}).record(10);
}

void gpu_spans() {
  const auto gpu = wattline::device("Example GPU", 1);
  const auto queue = wattline::track("queue", {{"lane", "compute"}}, gpu);
  wattline::Launch launch;
  {
    WATTLINE_SPAN("submit");
    launch = wattline::launch();
  }
  const std::int64_t start = wattline::now();
  const std::int64_t realtime = read_clock(CLOCK_REALTIME);
  const std::int64_t monotonic = read_clock(CLOCK_MONOTONIC);
  const std::int64_t raw = read_clock(CLOCK_MONOTONIC_RAW);
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  WATTLINE_SPAN("collect");
  queue.record("owned", start, start + 4000, launch);
  queue.record("owned", start + 1000, start + 6000, launch);
  queue.record("broken", start, start, launch, wattline::Clock::own, "device lost");
  gpu.record("clocks", realtime, realtime + 100, launch, wattline::Clock::realtime);
  gpu.record("clocks", monotonic, monotonic + 100, launch, wattline::Clock::monotonic);
  gpu.record("clocks", raw, raw + 100, launch, wattline::Clock::monotonic_raw);
}

// Made before the library's first use, and so destroyed after all that this set up.
struct AtExit {
  bool is_wanted = false;
  ~AtExit() {
    if (!is_wanted) return;
    const Instruments instruments;
    instruments.use(wattline::now());
    std::printf("%g\n", instruments.counter.value());
  }
} at_exit;

void static_destructor() {
  Instruments().use(wattline::now());
  at_exit.is_wanted = true;
}

// Another thread takes the library's locks all the while.
void forks() {
  const Instruments instruments;
  std::atomic<bool> is_done = false;
  std::thread busy([&] {
    while (!is_done) {
      wattline::counter("busy", {{"in", "parent"}});
      wattline::track("busy");
      wattline::kernel("busy").reset();
      wattline::prometheus_text();
    }
  });
  instruments.use(wattline::now());
  int good = 0;
  for (int round = 0; round < 20; ++round) {
    if (fork() == 0) {
      alarm(100);
      instruments.use(wattline::now());
      Instruments().use(wattline::now());
      _exit(instruments.counter.value() == 3 && !wattline::prometheus_text().empty() ? 0 : 1);
    }
    int status = -1;
    wait(&status);
    good += status == 0;
  }
  is_done = true;
  busy.join();
  std::printf("%d good, %g\n", good, instruments.counter.value());
}

// Another thread holds the engine's lock for most of the time, and each child is left with its
// parent's open request and step.
void serving_forks() {
  const wattline::serving::Engine engine("model");
  const auto serve = [&](const char* tenant) {
    auto request = engine.request("", 10, tenant);
    engine.step().decode(request, 2);
    request.finish();
  };
  auto inherited = engine.request("inherited", 10, "parent");
  auto step = engine.step();
  std::atomic<bool> is_done = false;
  std::thread busy([&] {
    while (!is_done) static_cast<void>(engine.metrics());
  });
  int good = 0;
  for (int round = 0; round < 20; ++round) {
    if (fork() == 0) {
      alarm(100);
      step.decode(inherited);
      serve("child");
      engine.step().decode(inherited);
      step.end();
      inherited.fail();
      const auto counted = engine.metrics();
      // The third token is of its own step, for a request that it does not know.
      _exit(counted.completed == 1 && counted.failed == 0 && counted.output_tokens == 3 ? 0 : 1);
    }
    int status = -1;
    wait(&status);
    good += status == 0;
  }
  is_done = true;
  busy.join();
  step.decode(inherited);
  step.end();
  inherited.finish();
  std::printf("%d good, %lu\n", good, engine.metrics().output_tokens);
}

// Prints the most memory, in KiB, that it has held after a fifth of the names and after all.
void million_names() {
  const auto gpu = wattline::device("gpu");
  const std::int64_t now = wattline::now();
  for (int index = 1; index <= 1'000'000; ++index) {
    const std::string number = std::to_string(index);
    wattline::span("span " + number).end();
    wattline::counter("counter_" + number).add();
    wattline::gauge("gauge", {{"request", index}}).set(1);
    wattline::info("info_" + number).set(number);
    wattline::timer("timer_" + number).record(index);
    wattline::kernel("kernel " + number).record(1);
    wattline::track("track " + number).span("on a track").end();
    gpu.record("gpu kernel " + number, now, now);
    if (index == 200'000 || index == 1'000'000) {
      rusage usage{};
      getrusage(RUSAGE_SELF, &usage);
      std::printf("%ld\n", usage.ru_maxrss);
    }
  }
  std::printf("%lu\n", wattline::all_kernel_metrics().execution_count());
  for (const auto& [kind, count] : wattline::losses()) {
    if (count > 0) std::printf("%s\n", kind.c_str());
  }
}

}  // namespace

#ifndef SANITIZED  // A sanitizer brings its own.
void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
#endif

// A second argument is a level to set first.
int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> scenarios{
      {"off", off},
      {"timeline", timeline},
      {"dimensions", dimensions},
      {"gpu_spans", gpu_spans},
      {"static_destructor", static_destructor},
      {"forks", forks},
      {"serving_forks", serving_forks},
      {"million_names", million_names},
  };
  if (count > 2) wattline::set_level(*wattline::parse_level(arguments[2]));
  scenarios.at(arguments[1])();
}
