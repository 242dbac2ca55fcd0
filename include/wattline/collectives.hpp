// A process's part in the collectives of a job of many ranks, as its runtime reports it.
#ifndef WATTLINE_COLLECTIVES_HPP
#define WATTLINE_COLLECTIVES_HPP

#include <utility>

#include "wattline/c/collectives.h"
#include "wattline/spans.hpp"

namespace wattline {
inline namespace WATTLINE_EDITION {

// One that has been entered. Only the first of its three ends counts, from any thread. One that is
// destroyed without any has failed.
class [[nodiscard]] Collective {
 public:
  Collective() = default;
  WATTLINE_HOT explicit Collective(wattline_collective entered) : entered_(entered) {}
  WATTLINE_HOT Collective(Collective&& other) noexcept
      : entered_(std::exchange(other.entered_, {})) {}
  WATTLINE_HOT Collective& operator=(Collective&& other) noexcept {
    const wattline_collective taken = std::exchange(other.entered_, {});
    failed();
    entered_ = taken;
    return *this;
  }
  WATTLINE_HOT ~Collective() { failed(); }

  // The call has returned, and a kernel does the rest.
  WATTLINE_HOT void enqueued() { end(WATTLINE_COLLECTIVE_ENQUEUED); }
  WATTLINE_HOT void completed() { end(WATTLINE_COLLECTIVE_COMPLETED); }
  WATTLINE_HOT void failed() { end(WATTLINE_COLLECTIVE_FAILED); }
  explicit operator bool() const { return entered_.id != 0; }

 private:
  WATTLINE_HOT void end(wattline_collective_outcome outcome) {
    if (entered_.id != 0) wattline_collective_end(std::exchange(entered_, {}), outcome);
  }

  wattline_collective entered_{};
};

// Some of a job's ranks. A null one stands for a group that is unknown.
class Group : public detail::Handle<wattline_group> {
 public:
  using Handle::Handle;

  // `sequence` counts the group's collectives from 1. It is 0 for a send or a receive.
  WATTLINE_HOT Collective enter(Name operation, std::uint32_t sequence) const {
    if (!is_on()) return {};
    return Collective(wattline_collective_enter(c_handle(), operation.c_handle(), sequence));
  }
  WATTLINE_HOT Collective enter(Text operation, std::uint32_t sequence) const {
    return is_on() ? enter(Name(operation), sequence) : Collective();
  }
};

namespace detail {

inline Group declare_group(Text name, std::uint32_t size, std::int64_t own_rank,
                           const std::uint32_t* ranks) {
  CTexts texts;
  wattline_group declared{};
  wattline_group_declare(texts(name), size, own_rank, ranks, &declared);
  return Group(declared);
}

}  // namespace detail

// Says that this process is a member. `name` is the same on all members, and on no other group.
// `own_rank` and the `size` numbers at `ranks` are ranks in the whole job.
WATTLINE_SETUP Group group(Text name, std::uint32_t size, std::int64_t own_rank = -1,
                           const std::uint32_t* ranks = nullptr) {
  return compiled_in ? detail::declare_group(name, size, own_rank, ranks) : Group();
}

// For a job whose launcher does not say how many ranks it has.
WATTLINE_HOT Status declare_job(std::uint32_t size, std::int64_t own_rank) {
  return Status(wattline_group_declare(nullptr, size, own_rank, nullptr, nullptr));
}

}  // namespace WATTLINE_EDITION
}  // namespace wattline

#endif
