#pragma once

#include <deque>
#include <map>

#include "formats/perfetto/canvas.h"
#include "formats/perfetto/descriptors.h"

namespace wattline::perfetto {

// Stores one source's collectives, and draws each as a slice on a row of its process. It remembers
// what a trimmed file needs to say who entered what: each process's groups, its open collectives,
// and the last that ended in each group.
class CollectiveWriter {
 public:
  // `declare` makes room in the chunk, and sees that it has the descriptor of that track.
  CollectiveWriter(Chunk& chunk, const Descriptors& descriptors, const Catalog& catalog,
                   std::function<void(TrackId)> declare)
      : chunk_(chunk),
        canvas_(chunk),
        descriptors_(descriptors),
        catalog_(catalog),
        declare_(std::move(declare)) {}

  // False if it has no process.
  bool add(const CollectiveEvent& event);
  bool add(const GroupMembers& group);

  // For a file that lacks all that was written so far.
  void restate(const std::function<bool()>& has_room);

  // These end the slices that are still open. They store nothing.
  void end(TrackId process, Nanos time);
  void finish(Nanos time);

 private:
  struct Lane {
    DrawnTrack track;
    Nanos busy_until = 0;
  };
  struct Open {
    CollectiveEvent entered;
    std::optional<std::size_t> lane;  // None if all were busy.
    std::optional<Nanos> given_up_at{};
  };
  struct Ended {
    std::optional<CollectiveEvent> entered;
    CollectiveEvent end;

    [[nodiscard]] Nanos start() const { return entered.value_or(end).time; }
  };
  struct Process {
    TrackId track = no_track;
    std::map<NameId, GroupMembers> groups;
    std::vector<Lane> lanes;
    std::deque<Open> open;                          // The oldest first.
    std::map<std::pair<NameId, bool>, Ended> last;  // By group, and whether it has a sequence.
  };

  Process& process_of(TrackId track);
  void store(const CollectiveEvent& event);
  void store(const GroupMembers& group);
  void enter(Process& process, const CollectiveEvent& event);
  void leave(Process& process, const CollectiveEvent& event);
  void give_up(Process& process, Open& open, Nanos time, std::string_view outcome);
  std::optional<std::size_t> free_lane(Process& process, Nanos time);
  [[nodiscard]] Details details_of(const CollectiveEvent& event) const;
  void draw(std::uint32_t type, Process& process, std::optional<std::size_t> lane, Nanos time,
            const Details& details);
  void draw_end(Process& process, const Open& open, Nanos time, std::string_view outcome);

  Chunk& chunk_;
  Canvas canvas_;
  const Descriptors& descriptors_;
  const Catalog& catalog_;
  std::function<void(TrackId)> declare_;
  std::map<TrackId, Process> processes_;
  std::deque<TrackId> ended_;  // The oldest first.
};

}  // namespace wattline::perfetto
