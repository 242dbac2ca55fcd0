// Makes each call that instruments a program. Tests compile it in many ways, and with
// WATTLINE_DISABLE it must leave what `bare` does.
#include <wattline/wattline.hpp>

extern "C" {

void work(int amount);

void bare(int amount) {
  work(amount);
  work(amount + 1);
}

void instrumented(int amount, const std::string& text, std::string_view view) {
  wattline::Recorder recorder("run.pftrace", wattline::Level::basic, {{"rank", amount, text}});
  wattline::set_level(wattline::Level::kernel);
  static const wattline::Name name("name");
  static const auto tokens =
      wattline::counter("tokens", {{"model", "a name too long for a small string"}});
  tokens.add();
  const auto gpu = wattline::device(text, 0, view, {{"stage", view}});
  const auto queue = wattline::track("queue", {{"a long name for a dimension", text}}, gpu);
  {
    WATTLINE_SPAN("literal");
    WATTLINE_SPAN(__func__);
    const auto step = wattline::step();
    const auto named = wattline::span(name);
    const auto by_text = wattline::span(text);
    const auto by_view = wattline::span(view);
    const auto on_track = wattline::track("loader").span("read");
    const auto timing = wattline::timer("wait", {}, "Time in the queue").time();
    auto execution = wattline::kernel("gemm").time();
    work(amount);
    execution.fail();
  }
  wattline::declare_job(8, amount);
  wattline::group(text, 4, amount).enter(name, 1).enqueued();
  wattline::group(view, 2).enter("barrier", 2).completed();
  wattline::Group().enter(view, 0).failed();
  wattline::mark(text);
  wattline::event("cache", view, {{"bytes", amount}, {"hit", true}, {"key", text}, {"age", 0.5}});
  wattline::event("cache", "flush", {});
  wattline::event("cache", "hit", {{"key", "k"}});
  wattline::event("cache", "none", std::vector<wattline::Property>());
  queue.record("gemm", 1, wattline::now(), wattline::launch(), wattline::Clock::own, view);
  wattline::counter("tokens", {{"model", text}}).add(amount);
  wattline::counter(view).add(0.5);
  wattline::gauge("depth").set(amount);
  wattline::gauge("depth").add(-1);
  wattline::info("model").set(view);
  wattline::histogram("size", {}, "bytes").record(text.size());
  wattline::timer("wait").record(std::chrono::microseconds(amount));
  const auto gemm = wattline::kernel(text, {{"precision", 16}});
  gemm.record(amount, false);
  gemm.record(std::chrono::duration<double>(amount));
  gemm.allocated(amount);
  gemm.freed(amount);
  gemm.messages(amount);
  gemm.energy(amount);
  {
    namespace serving = wattline::serving;
    static const auto engine =
        serving::Engine("a name too long for a small string", {{"rank", 3}}, {"GPU-1"});
    auto request = engine.request(text, 512, view);
    serving::RequestOptions options;
    options.dimensions = {{"tier", text}};
    auto other = serving::Engine(view).request(view, 16, options);
    request.cached(16);
    {
      const auto phase = engine.phase(view);
      const auto lane = engine.lane(view);
      const auto step = engine.step();
      step.prefill(request, 496);
      step.decode(request);
      step.verify(other, 3, 2);
      step.batch({serving::prefill(request, 1), serving::decode(other)});
    }
    engine.record_step({serving::verify(request, 3, 1, 1)}, wattline::now());
    engine.tick();
    engine.tick({1, 2, 3, 4});
    engine.record_phase(text, std::chrono::microseconds(amount));
    engine.count(serving::Event::stream_sync);
    engine.kv_blocks(1, 2);
    engine.state_slots(1, 2);
    engine.prefix_lookup(16);
    engine.verify(3, 2);
    engine.draft(0.5, true);
    request.preempt();
    request.finish();
    other.cancel();
    other = engine.request("id");
    other.fail();
  }
  recorder.stop();
  work(amount + 1);
}
}
