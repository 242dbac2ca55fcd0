#include "probe/process.h"

#include <cstdlib>
#include <system_error>

#include "probe/gate.h"
#include "probe/guard.h"
#include "probe/names.h"

namespace wattline::probe {

constinit Gate gate;

namespace {

constinit std::mutex mutex;
constinit std::atomic<Process*> attached{nullptr};
constinit std::atomic<bool> has_tried{false};
constinit std::uint32_t last_epoch = 0;

// Kept from the first attach, for a child that has since changed its environment.
constinit const std::string* session_folder = nullptr;

void open_gate() { gate.epoch = ++last_epoch; }

void set_gate(Level level) {
  gate.level = level;
  if (level == Level::off) {
    gate.epoch = 0;
  } else if (gate.epoch == 0) {
    open_gate();
  }
}

void start_afresh_in_child() {
  if (Process* parent = attached.exchange(nullptr)) {
    parent->writer().disown();
    has_tried = false;
    // Opened whatever the level was, so that the child's first call attaches and learns it.
    open_gate();
  }
  mutex.unlock();
}

// At load time, since registering while holding the lock could deadlock with a fork.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, start_afresh_in_child);
}

}  // namespace

std::mutex& setup_mutex() { return mutex; }

void count_loss(Loss kind, std::uint64_t count) noexcept {
  if (Process* process = Process::current()) process->count(kind, count);
}

void apply_level(Level level) {
  if (gate.level == level) return;
  const std::lock_guard lock(mutex);
  set_gate(level);
}

Process::Process(const std::string& folder, Level level)
    : writer_(folder, level, program_invocation_short_name, job_identity(std::getenv)) {}

Process* Process::current() noexcept { return attached; }

Process* Process::get() noexcept {
  if (!has_tried) {
    guarded([] {
      const std::lock_guard lock(mutex);
      if (has_tried) return;
      if (!guarded(attach) || !attached) set_gate(Level::off);
      has_tried = true;
    });
  }
  return attached;
}

void Process::attach() {
  if (!session_folder) {
    const char* folder = secure_getenv(channel::session_variable);
    if (!folder) return;
    session_folder = new std::string(folder);
  }
  const std::optional<channel::Settings> settings = channel::read_settings(*session_folder);
  if (!settings) return;
  Process* process = nullptr;
  try {
    process = new Process(*session_folder, settings->level);
  } catch (const std::system_error& error) {
    return channel::leave_excuse(*session_folder, error.code().value());
  }
  if (!declare_known_names(process->writer_)) {
    delete process;
    return channel::leave_excuse(*session_folder, ENOSPC);
  }
  gate.clock = settings->clock;
  set_gate(settings->level);
  // Without the thread, records still reach the channel at each wait and at exit.
  process->service_.start();
  attached = process;
}

void Process::set_state(channel::Api api, channel::ApiState state) {
  writer_.header().api_states[static_cast<std::size_t>(api)] = static_cast<std::uint8_t>(state);
}

void Process::note(std::string_view code, std::string_view text) {
  const std::string bytes = std::string(code) + '\n' + std::string(text.substr(0, 1'024));
  const std::lock_guard lock(mutex);
  writer_.declare(channel::Declared::note, 0, bytes);
}

void Process::declare_device(channel::Api api, std::uint16_t index, std::string_view name,
                             std::string_view uuid, std::uint64_t capacity_bytes) {
  channel::DeviceDeclaration device{capacity_bytes, index, api};
  channel::store_text(device.uuid, uuid);
  std::string bytes(reinterpret_cast<const char*>(&device), sizeof device);
  bytes += name.substr(0, limits::track_name_bytes);
  const std::lock_guard lock(mutex);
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
