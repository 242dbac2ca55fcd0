// The Linux calls that the probe and the collector share, kept in one place for a port.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/nanos.h"

namespace wattline::channel {

std::uint32_t this_thread_id();

// The name of one of this process's threads; empty once it has ended.
std::string thread_name(std::uint32_t thread_id);

// The names of the other running threads of a process whose main thread has ended. No value while
// that one runs.
std::optional<std::vector<std::string>> threads_after_main();

// The first line of a small file; empty if it cannot be read.
std::string read_line(const std::string& path);

// This process's arguments, up to 4,096 bytes of them.
std::vector<std::string> command_line();

// Like `setenv`, but safe while other threads call `getenv`: it frees nothing that they may read.
// For one thread at a time.
void add_to_environment(const std::string& name, const std::string& value);

std::string host_name();
std::uint64_t random_number();
std::string random_name();
void sleep_for(Nanos duration);

// Sleeps until `word` no longer holds `seen`, or the timeout passes. Works across processes.
void wait_for_change(const std::atomic<std::uint32_t>& word, std::uint32_t seen,
                     std::optional<Nanos> timeout);
void wake_all(const std::atomic<std::uint32_t>& word);
void change_and_wake(std::atomic<std::uint32_t>& word);

// Starts a detached thread that takes none of the process's signals. False if it cannot.
bool start_quiet_thread(const char* name, std::function<void()> body);

}  // namespace wattline::channel
