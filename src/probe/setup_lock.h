#pragma once

#include <mutex>

namespace wattline::probe {

// Guards everything that is set up once: the channel's blocks, new names, the pool of rings. No
// driver is called while it is held, and a fork waits for it.
std::mutex& setup_mutex();

}  // namespace wattline::probe
