#include "probe/process.h"

#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <system_error>
#include <utility>

#include "channel/reader.h"
#include "probe/collectives.h"
#include "probe/gate.h"
#include "probe/guard.h"
#include "probe/names.h"
#include "probe/registry.h"
#include "probe/thread_state.h"

namespace wattline::probe {

namespace {

constinit std::atomic<Process*> attached{nullptr};
constinit std::atomic<bool> has_tried{false};
constinit bool has_clock = false;
constinit channel::LossCounters losses_before_attaching{};
constinit channel::LossCounters losses_for_program{};
constinit std::atomic<pid_t> forking_process{0};

}  // namespace

void start_afresh_in_child() {
  if (!setup_mutex().is_forking_thread() || getpid() == forking_process) return;
  const bool is_sound = setup_mutex().after_fork_in_child();
  for (auto& count : losses_before_attaching) count = 0;
  for (auto& count : losses_for_program) count = 0;
  levels.inherited = std::max(levels.inherited, std::exchange(levels.floor, Level::off));
  if (Process* parent = attached.exchange(nullptr)) {
    parent->writer().disown();
    has_tried = false;
    // Opened whatever the level was, so that the child's first call attaches and learns it.
    open_gate();
    gate.first_epoch = gate.epoch;
  }
  if (is_sound) return;
  has_tried = true;
  apply_levels(nullptr);
}

namespace {

// The collector is not the parent of every process, so it may not learn this from the system.
void tell_of_exit(int status, void* /*argument*/) {
  if (Process* process = Process::current()) {
    process->writer().header().exited_with = static_cast<std::uint16_t>((status & 255) + 1);
  }
}

[[gnu::constructor]] void watch_exit() { on_exit(tell_of_exit, nullptr); }

void before_fork() {
  forking_process = getpid();
  setup_mutex().before_fork();
  // The program's own handlers may run in the child before ours, and call us.
  ThreadState::look_again();
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, [] { setup_mutex().after_fork_in_parent(); }, start_afresh_in_child);
}

}  // namespace

void count_loss(Loss kind, std::uint64_t count) noexcept {
  if (Process* process = Process::current()) return process->count(kind, count);
  channel::count_loss(losses_before_attaching, kind, count);
}

void count_for_program(Loss kind) noexcept { channel::count_loss(losses_for_program, kind); }

Losses losses_so_far() {
  Process* process = Process::current();
  Losses losses = process ? channel::Reader(process->writer().view()).losses() : Losses{};
  for (std::size_t kind = 0; kind < loss_kinds.size(); ++kind) {
    losses.add(static_cast<Loss>(kind), losses_before_attaching[kind] + losses_for_program[kind]);
  }
  return losses;
}

// The variable is read once, for a child that has since changed its environment.
Lineage& lineage() {
  static constinit Lineage* known = nullptr;
  if (!known) {
    const char* folder = secure_getenv(channel::session_variable);
    known = new Lineage{folder ? folder : ""};
  }
  return *known;
}

Process::Process(const std::string& folder)
    : writer_(folder, levels.collectors, program_invocation_short_name, job_identity(std::getenv),
              lineage().recording),
      collectors_level_(levels.collectors) {}

Process* Process::current() noexcept {
  start_afresh_in_child();
  return attached;
}

Process* Process::get() noexcept {
  start_afresh_in_child();
  if (!has_tried) {
    guarded([] {
      const std::lock_guard lock(setup_mutex());
      if (has_tried) return;
      if (!guarded(attach) || !attached) apply_levels(nullptr);
      has_tried = true;
    });
  }
  return attached;
}

Process& Process::open() {
  if (Process* process = get()) return *process;
  const std::lock_guard lock(setup_mutex());
  if (!attached) attach_to("");
  return *attached;
}

void Process::attach() {
  const std::string& folder = lineage().session_folder;
  if (const auto settings = folder.empty() ? std::nullopt : channel::read_settings(folder)) {
    gate.clock = settings->clock;
    has_clock = true;
    lineage().sampling = settings->sampling;
    if (settings->level != levels.collectors) levels = {settings->level};
    try {
      return attach_to(folder);
    } catch (const std::system_error& error) {
      channel::leave_excuse(folder, error.code().value());
    }
  }
  // With no collector, only a level that the program chose before a fork is left.
  levels = {.chosen = levels.chosen};
  if (levels.in_force() != Level::off) attach_to("");
}

void Process::attach_to(const std::string& folder) {
  std::unique_ptr<Process> process(new Process(folder));
  if (!declare_known_names(process->writer_) || !declare_registered(process->writer_) ||
      !declare_known_groups(process->writer_)) {
    throw std::system_error(ENOSPC, std::generic_category());
  }
  for (std::size_t kind = 0; kind < loss_kinds.size(); ++kind) {
    process->count(static_cast<Loss>(kind), losses_before_attaching[kind].exchange(0));
  }
  if (!std::exchange(has_clock, true)) gate.clock = channel::Clock::calibrate();
  channel::Header& header = process->writer_.header();
  process->sample_for_recorder(lineage().recorders_sampling);
  header.cost.since = now();
  // A fork's level is no change.
  header.own_level = static_cast<std::uint8_t>(levels.in_force());
  apply_levels(&header);
  attached = process.release();
  // Without the thread, records still reach the channel at each wait and at exit.
  if (!folder.empty()) attached.load()->service_.start();
}

void Process::change_levels(const std::function<void(Levels&)>& change) {
  {
    const std::lock_guard lock(setup_mutex());
    change(levels);
    apply_levels(&writer_.header());
  }
  service_.await_level();
}

void Process::sample_for_recorder(const std::optional<SamplingPlan>& plan) {
  lineage().recorders_sampling = plan;
  sampler_.set_plan(plan.value_or(lineage().sampling));
}

void Process::follow_collector() {
  channel::Header& header = writer_.header();
  const bool has_ended = header.recording_has_ended.exchange(0) != 0;
  const Level asked = std::min(Level{header.level.load()}, Level::kernel);
  const bool is_read = header.is_read != 0;
  if (asked == collectors_level_ && !has_ended) return;
  const std::lock_guard lock(setup_mutex());
  if (std::exchange(collectors_level_, asked) != asked) {
    levels.collectors = asked;
    // What the program chose holds for its own metrics after the collector has left.
    if (is_read) levels.chosen.reset();
  }
  if (has_ended) levels.inherited = Level::off;
  apply_levels(&header);
}

void Process::set_state(channel::Api api, channel::ApiState state) {
  writer_.header().api_states[static_cast<std::size_t>(api)] = static_cast<std::uint8_t>(state);
}

void Process::note(std::string_view code, std::string_view text) {
  const std::string bytes = std::string(code) + '\n' + std::string(text.substr(0, 1'024));
  const std::lock_guard lock(setup_mutex());
  writer_.declare(channel::Declared::note, 0, bytes);
}

void Process::declare_device(channel::Api api, std::uint16_t index, std::string_view name,
                             std::string_view uuid, std::uint64_t capacity_bytes) {
  channel::DeviceDeclaration device{capacity_bytes, index, api};
  channel::store_text(device.uuid, uuid);
  std::string bytes(reinterpret_cast<const char*>(&device), sizeof device);
  bytes += name.substr(0, limits::track_name_bytes);
  const std::lock_guard lock(setup_mutex());
  writer_.declare(channel::Declared::device, 0, bytes);
}

std::string format_uuid(std::string_view prefix, const void* sixteen_bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text(prefix);
  for (int at = 0; at < 16; ++at) {
    const unsigned byte = static_cast<const unsigned char*>(sixteen_bytes)[at];
    if (at == 4 || at == 6 || at == 8 || at == 10) text += '-';
    text += digits[byte >> 4];
    text += digits[byte & 15];
  }
  return text;
}

}  // namespace wattline::probe
