// What `merge` does to each source on its way into the result.
#pragma once

#include <set>
#include <unordered_map>

#include "model/job.h"
#include "model/summary.h"

namespace wattline::editing {

struct Edit {
  ClockFit clock;
  bool is_left_out = false;
  Window window;  // On the aligned clock.
  std::set<std::int64_t> pids_left_out;
  std::vector<Note> notes;

  [[nodiscard]] bool keeps_all() const { return window.is_everything() && pids_left_out.empty(); }
};

// By fingerprint. A source that has none passes as it is.
using Edits = std::unordered_map<std::uint64_t, Edit>;

inline Edit edit_of(const Edits& edits, const Source& source) {
  const auto found = edits.find(source.fingerprint);
  return found == edits.end() ? Edit{} : found->second;
}

}  // namespace wattline::editing
