#pragma once

#include <mutex>

#include "api/serving/accounts.h"
#include "api/serving/instruments.h"
#include "api/serving/request_table.h"

namespace wattline::probe {
class Process;
}

namespace wattline::api::serving {

// The parts of a step as a caller gave them.
struct GivenParts {
  const wattline_step_part* first;
  std::size_t count;
  std::size_t stride;

  void check() const;  // Throws an Error.
  const wattline_step_part& operator[](std::size_t at) const {
    return *reinterpret_cast<const wattline_step_part*>(reinterpret_cast<const char*>(first) +
                                                        at * stride);
  }
};

// An engine's requests and steps in one process. All that changes needs `mutex`.
//
// Adding a part moves a request's context and stage at once, so that a scheduler may preempt it
// while the step runs. Its tokens and times count when the step ends. No time is in the future, and
// those of one request never go back.
class Engine {
 public:
  static constexpr std::size_t most_open_steps = 256;

  Engine(const EngineIdentity& of, const probe::Process& in, std::uint32_t forks,
         const channel::EngineWriter& to, TrackId other_account);

  wattline_request begin(const wattline_request_options& options);
  void add_cached(Request& request, std::uint32_t tokens);
  void preempt(Request& request, bool swapped, Nanos time);
  void finish(Request& request, Outcome outcome, Nanos time);

  wattline_engine_step begin_step();
  void add_to_step(wattline_engine_step step, const GivenParts& parts);
  void end_step(wattline_engine_step step);
  void record_step(const GivenParts& parts, Nanos start, Nanos end);

  [[nodiscard]] const RequestTable& requests() const { return requests_; }
  [[nodiscard]] const Accounts& accounts() const { return accounts_; }
  [[nodiscard]] std::uint64_t steps() const { return steps_ended_; }

  const EngineIdentity& identity;
  const probe::Process& process;
  const std::uint32_t generation;
  std::mutex mutex;
  channel::EngineWriter writer;
  EngineInstruments instruments;

 private:
  struct Verified {
    std::uint8_t drafts;
    std::uint8_t accepted;

    void pass_to(EngineInstruments& to, std::uint64_t times) const {
      to.verify(drafts, accepted, times);
    }
    bool operator==(const Verified&) const = default;
  };
  // What a step keeps beside each of its record's parts.
  struct Member {
    Request* request;  // Its slot, which another may have taken since.
    std::uint32_t rejected_drafts = 0;
    Verified verified{};   // Its last, which the step's end counts with all that are equal.
    bool is_late = false;  // The request had finished when it was added.
    bool is_unmeasured = false;
  };
  static_assert(sizeof(Member) == 16 && std::has_unique_object_representations_v<Member>,
                "GCC copies 15 bytes by loads that overlap, and stall");
  struct Step {
    std::uint64_t handle = 0;  // 0 unless it is open.
    std::uint64_t serial = 0;  // Counts beginnings, where a record's number counts ends.
    Nanos start = 0;
    wattline_span span{};
    std::size_t size = 0;  // So many of the next two are in use.
    std::vector<StepPart> parts;
    std::vector<Member> members;
    std::size_t unmeasured = 0;     // Of those.
    std::vector<Request*> waiting;  // With a record that must follow the step's.
  };

  void move(Request& request, Stage stage) {
    --in_stage_[static_cast<std::size_t>(request.stage)];
    ++in_stage_[static_cast<std::size_t>(stage)];
    request.stage = stage;
    has_moved_ = true;
  }
  void publish_stages();
  void write_preemption(Request& request);
  void end(Request& request);

  std::uint32_t vacant_step();
  Step& open_step(wattline_engine_step step);  // Throws an Error if it is stale.
  void take_serial(Step& step);
  void close(Step& step, Nanos start, Nanos end);
  void write(const Step& step, Nanos start, Nanos end);
  void release(Step& step);
  void publish_oldest_open_step();

  class Counting;
  void add(Step& step, const GivenParts& parts);
  std::size_t add_decoding(Step& step, const GivenParts& parts, std::size_t at);
  [[gnu::noinline]] void add_any(Step& step, const wattline_step_part& given);
  void add_unmeasured(Step& step, const wattline_step_part& given);
  static void add_drafts(Member& member, const wattline_step_part& given);
  void advance(Request& request, const Step& step, const wattline_step_part& given, StepPart& part);
  void count_parts(Step& step, Nanos start, Nanos end);
  void time_first_work(Request& request, Nanos start, Nanos end, std::uint32_t output_tokens);

  RequestTable requests_;
  Accounts accounts_;
  // Of every step's first part of a request that is not measured, of its second, and so on.
  std::vector<RequestNumber> unmeasured_numbers_;
  Request nobody_;  // The slot of those parts. It never changes.
  std::array<std::uint64_t, 5> in_stage_{};
  bool has_moved_ = false;

  std::vector<Step> steps_;
  Step recorded_;  // For a whole step that is given in one call.
  std::uint64_t last_serial_ = 0;
  std::uint64_t last_number_ = 0;
  std::uint64_t steps_ended_ = 0;
  Nanos last_end_ = 0;
  std::uint32_t epoch_;  // In which the last step began.
};

// Whether a caller's time is of the last week, or no further ahead than two clocks may drift.
bool is_plausible(Nanos time, Nanos now);

}  // namespace wattline::api::serving
