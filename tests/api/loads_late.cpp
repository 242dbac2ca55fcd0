// A program whose own fork handlers are older than the library's, as when that is imported or
// injected. Its arguments are the library and a scenario.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <string_view>
#include <thread>

#define WATTLINE_NO_INLINE
#include <wattline/wattline.h>

namespace {

void* library = nullptr;
std::mutex logging;
std::atomic<bool> is_forking = false;
std::atomic<bool> is_logging = false;

#define LOADED(function) reinterpret_cast<decltype(&(function))>(dlsym(library, #function))

void span(const char* name) { LOADED(wattline_span_end)(LOADED(wattline_span_begin_text)(name)); }

void before_fork() {
  is_forking = true;
  logging.lock();
  span("before");
}

void in_child() {
  logging.unlock();
  span("before");
  span("in child");
}

void fork_while_logging() {
  const std::jthread logger([] {
    const std::lock_guard lock(logging);
    is_logging = true;
    while (!is_forking) std::this_thread::yield();
    span("logged");
  });
  while (!is_logging) std::this_thread::yield();
  if (fork() == 0) _exit(0);
  wait(nullptr);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  pthread_atfork(before_fork, [] { logging.unlock(); }, in_child);
  library = dlopen(arguments[1], RTLD_NOW);
  wattline_recorder recorder{};
  if (LOADED(wattline_recorder_start)(nullptr, &recorder) != WATTLINE_OK) return 1;
  span("main");
  if (arguments[2] == std::string_view("pthread_exit")) pthread_exit(nullptr);
  fork_while_logging();
  return LOADED(wattline_recorder_stop)(recorder);
}
