// Writes a server's records as a recording, reads that back, and prints as JSON what both cost.
//   serving_file PATH BATCH OUTPUT_TOKENS STEP_NS STEPS
#include <cstdio>
#include <ctime>
#include <fstream>
#include <random>

#include "formats/input/input_file.h"
#include "formats/perfetto/reader.h"
#include "formats/perfetto/writer.h"
#include "peak_memory.h"
#include "support/scene.h"
#include "support/serving_transcript.h"

namespace {

using namespace wattline;

double cpu_ns() { return static_cast<double>(std::clock()) * second / CLOCKS_PER_SEC; }

// A full batch of 16 tenants' requests, with ids of 32 random digits and times that vary to the
// nanosecond. That noise is most of what cannot be compressed.
class Server {
 public:
  Server(RecordSink& sink, std::size_t batch, std::uint64_t output_tokens)
      : scene_(sink), batch_(batch), output_tokens_(output_tokens) {
    for (std::int64_t tenant = 0; tenant < 16; ++tenant) {
      accounts_.push_back(add({.kind = TrackKind::account,
                               .parent = engine_,
                               .dimensions = {{"model", "llama"}, {"tenant", tenant}}}));
    }
  }

  void step(Nanos typical_ns) {
    while (parts_.size() < batch_) admit();
    const Nanos start = now_ += jittered(typical_ns / 20);
    now_ += jittered(typical_ns);
    scene_.sink.add(EngineStep{engine_, ++steps_, start, now_, parts_});
    std::size_t kept = 0;
    for (std::size_t at = 0; at < batch_; ++at) {
      Open& open = open_[at];
      RequestEnd& end = open.end;
      if (++end.steps == 1) std::tie(end.first_step, end.first_token) = std::pair(start, now_);
      if (end.steps == end.tokens.output) {
        end.time = end.last_token = now_;
        end.id = {open.id.data(), open.id.size()};
        scene_.sink.add(end);
        continue;
      }
      const auto context = static_cast<std::uint32_t>(end.tokens.prompt + end.steps);
      parts_[kept] = {end.number, end.account, context, 0, 0, 1, 1};
      open_[kept++] = open;
    }
    parts_.resize(kept);
    open_.resize(kept);
  }

  void finish() { scene_.finish(now_ - Scene::origin); }
  [[nodiscard]] std::uint64_t requests() const { return requests_; }

 private:
  struct Open {
    std::array<char, 32> id;
    RequestEnd end;
  };

  TrackId add(Track track) { return scene_.catalog.tracks.add(std::move(track), scene_.losses); }
  Nanos jittered(Nanos typical) { return typical + static_cast<Nanos>(random_() % (typical / 8)); }

  void admit() {
    const TrackId account = accounts_[random_() % accounts_.size()];
    const auto prompt = static_cast<std::uint32_t>(16 + random_() % 4'000);
    const Nanos arrival = now_ - jittered(millisecond);
    Open& open = open_.emplace_back(Open{{}, {account, ++requests_, arrival}});
    open.end.tokens = {prompt, 0, prompt, 1 + random_() % (2 * output_tokens_ - 1)};
    for (char& digit : open.id) digit = "0123456789abcdef"[random_() % 16];
    scene_.sink.add(
        RequestBegin{account, requests_, arrival, {open.id.data(), open.id.size()}, prompt});
    parts_.push_back({requests_, account, 0, prompt, 0, 0, 1});
  }

  Scene scene_;
  std::size_t batch_;
  std::uint64_t output_tokens_;
  TrackId engine_ = add({TrackKind::engine, scene_.process, "llama"});
  std::vector<TrackId> accounts_;
  std::vector<StepPart> parts_;
  std::vector<Open> open_;
  std::mt19937_64 random_{1};
  Nanos now_ = Scene::origin + second;
  std::uint64_t steps_ = 0;
  std::uint64_t requests_ = 0;
};

struct Counter final : ServingTranscript {
  void add(const ServingRecord&) override { ++records; }
  std::uint64_t records = 0;
};

void measure(char** arguments) {
  const Nanos step_ns = std::stoll(arguments[4]);
  const std::uint64_t steps = std::stoull(arguments[5]);
  std::uint64_t requests = 0;
  const auto serve = [&](RecordSink& sink, auto each_second) {
    const double start = cpu_ns();
    Server server(sink, std::stoull(arguments[2]), std::stoull(arguments[3]));
    for (std::uint64_t step = 1; step <= steps; ++step) {
      server.step(step_ns);
      if (step % (second / step_ns) == 0) each_second();
    }
    server.finish();
    requests = server.requests();
    return cpu_ns() - start;
  };
  Counter sent;
  const double floor_ns = serve(sent, [] {});
  std::ofstream file(arguments[1]);
  perfetto::Writer writer([&](std::string_view packets) { file << packets; });
  const double write_ns = serve(writer, [&] { writer.checkpoint({}); }) - floor_ns;
  const auto bytes = static_cast<std::int64_t>(file.flush().tellp());

  InputFile input(arguments[1]);
  Counter read;
  const double start = cpu_ns();
  perfetto::read_trace(input, read);
  const double read_ns = cpu_ns() - start;
  const long peak = peak_kib();
  std::printf(R"({"requests": %lu, "sent": %lu, "read": %lu, "bytes": %ld, "write_ns": %.0f, )"
              R"("read_ns": %.0f, "peak_bytes": %ld})"
              "\n",
              requests, sent.records, read.records, bytes, write_ns, read_ns, peak * 1'024);
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count == 6) measure(arguments);
    return count == 6 ? 0 : 2;
  } catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
  }
}
