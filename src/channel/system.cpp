#include "channel/system.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "channel/clock.h"

namespace wattline::channel {
namespace {

timespec to_timespec(Nanos duration) { return {duration / second, duration % second}; }

std::string read_start(const std::string& path, std::size_t most_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return "";
  std::string text(most_bytes, '\0');
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  text.resize(std::max<ssize_t>(size, 0));
  return text;
}

}  // namespace

std::uint32_t this_thread_id() { return static_cast<std::uint32_t>(syscall(SYS_gettid)); }

std::string thread_name(std::uint32_t thread_id) {
  return read_line("/proc/self/task/" + std::to_string(thread_id) + "/comm");
}

std::optional<std::vector<std::string>> threads_after_main() {
  if (read_line("/proc/self/stat").find(") Z ") == std::string::npos) return std::nullopt;
  std::vector<std::string> names;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const auto id = static_cast<std::uint32_t>(std::stoul(task.path().filename()));
    if (id != this_thread_id() && id != static_cast<std::uint32_t>(getpid())) {
      names.push_back(thread_name(id));
    }
  }
  return names;
}

std::string read_line(const std::string& path) {
  const std::string text = read_start(path, 256);
  return text.substr(0, text.find('\n'));
}

std::vector<std::string> command_line() {
  const std::string all = read_start("/proc/self/cmdline", 4'096);
  std::vector<std::string> words;
  for (std::size_t at = 0; at < all.size(); at += words.back().size() + 1) {
    words.emplace_back(all.c_str() + at);
  }
  return words;
}

void add_to_environment(const std::string& name, const std::string& value) {
  if (const char* set = std::getenv(name.c_str()); set && value == set) return;
  struct Environment {
    std::string added;
    std::vector<char*> entries;
    const Environment* before;
  };
  static constinit const Environment* newest = nullptr;
  const std::string prefix = name + "=";
  auto* made = new Environment{prefix + value, {}, newest};
  newest = made;
  for (char** each = environ; each && *each; ++each) {
    if (!std::string_view(*each).starts_with(prefix)) made->entries.push_back(*each);
  }
  made->entries.insert(made->entries.end(), {made->added.data(), nullptr});
  std::atomic_ref(environ).store(made->entries.data());
}

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::uint64_t random_number() {
  // What is here first stands if the kernel's pool is not ready.
  std::uint64_t number = read_system_clock(CLOCK_REALTIME) ^ std::uint64_t{this_thread_id()} << 40;
  [[maybe_unused]] const ssize_t filled = getrandom(&number, sizeof number, GRND_NONBLOCK);
  return number;
}

std::string random_name() {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), random_number(), 16).ptr};
}

void sleep_for(Nanos duration) {
  const timespec time = to_timespec(duration);
  nanosleep(&time, nullptr);
}

void wait_for_change(const std::atomic<std::uint32_t>& word, std::uint32_t seen,
                     std::optional<Nanos> timeout) {
  const timespec time = to_timespec(timeout.value_or(0));
  syscall(SYS_futex, &word, FUTEX_WAIT, seen, timeout ? &time : nullptr, nullptr, 0);
}

void wake_all(const std::atomic<std::uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

void change_and_wake(std::atomic<std::uint32_t>& word) {
  word.fetch_add(1);
  wake_all(word);
}

bool start_quiet_thread(const char* name, std::function<void()> body) {
  using Body = std::function<void()>;
  auto* owned = new Body([name, run = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    run();
  });
  const auto entry = [](void* argument) -> void* {
    (*std::unique_ptr<Body>(static_cast<Body*>(argument)))();
    return nullptr;
  };
  // A new thread inherits its creator's mask, so it has no moment with signals open.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, entry, owned) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (started) {
    pthread_detach(thread);
  } else {
    delete owned;
  }
  return started;
}

}  // namespace wattline::channel
