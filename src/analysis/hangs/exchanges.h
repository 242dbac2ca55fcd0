// Who of a job's ranks waits for whom in a send or a receive.
#pragma once

#include "analysis/hangs/members.h"
#include "model/pairwise.h"

namespace wattline::hangs {

// A rank and its wait. Times are on one clock for the whole job.
struct Party {
  Member member;
  Nanos ahead_ns = 0;                     // Of its own clock.
  bool is_stopped = false;                // While others of the job were not.
  const NamedCollective* wait = nullptr;  // If there is none, the rest is empty too.
  Pairwise operation{};
  Nanos since = 0;
  Nanos until = 0;
  Party* peer = nullptr;                    // If it is named, and has a recording.
  const ProcessGroup* anyone_of = nullptr;  // If it is not named.

  [[nodiscard]] const RankProgress& rank() const { return *member.rank; }
  [[nodiscard]] Nanos seen_until() const { return rank().seen_until - ahead_ns; }
  [[nodiscard]] bool gave_up() const { return wait && wait->part.phase == CollectivePhase::failed; }
};

class Exchanges {
 public:
  // It points into both.
  Exchanges(const std::vector<Member>& job, const std::vector<ProcessGroup>& groups);
  Exchanges(const Exchanges&) = delete;
  Exchanges& operator=(const Exchanges&) = delete;

  [[nodiscard]] const std::vector<Party>& parties() const { return parties_; }  // By rank.
  [[nodiscard]] std::size_t index_of(const Party& party) const { return &party - parties_.data(); }
  [[nodiscard]] const Party& party_of(const Member& member) const;

 private:
  void align_clocks(const std::vector<ProcessGroup>& groups);
  void find_peers(const std::vector<ProcessGroup>& groups);

  GroupProgress whole_size_;
  ProcessGroup whole_job_;
  std::vector<Party> parties_;
};

}  // namespace wattline::hangs
