#pragma once

#include <functional>

namespace wattline::cli {

// Those on which this process may run.
std::size_t usable_cores();

// How many of `count` files are read at one time. Each takes some tens of megabytes, so cores past
// that number help with the same files.
std::size_t files_at_once(std::size_t count);

// Calls `work` with each number below `count`, in rising order of their starts, on that many
// threads. Once a call has thrown, no more start, and that exception is thrown again.
void on_all_cores(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace wattline::cli
