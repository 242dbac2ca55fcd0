// Tracks and events for the viewer alone. Each of their packets has our field too, so every release
// of our reader passes over it.
#pragma once

#include <string>

#include "formats/perfetto/chunk.h"

namespace wattline::perfetto {

struct DrawnTrack {
  enum class Style : std::uint8_t {
    alone,
    lane,   // One row with its siblings of this style.
    group,  // Its children are in the order of their first events.
  };

  std::uint64_t uuid = 0;
  std::uint64_t parent_uuid = 0;
  std::string name;
  Style style = Style::alone;
  std::uint64_t declared_in_chunk = 0;
};

// What an event has beside its type and its track.
class Details {
 public:
  Details() = default;
  Details(std::string_view category, std::string_view name);

  Details& number(std::string_view name, std::uint64_t value);
  Details& text(std::string_view name, std::string_view value);
  Details& dimensions(const Dimensions& all);
  Details& flow(Field field, std::uint64_t id);

  [[nodiscard]] std::string_view view() const { return fields_; }

 private:
  std::string fields_;
};

class Canvas {
 public:
  explicit Canvas(Chunk& chunk) : chunk_(chunk) {}

  // Unless this chunk has it already.
  void declare(DrawnTrack& track);
  void add(std::uint32_t type, const DrawnTrack& track, Nanos time, const Details& details = {});

 private:
  Chunk& chunk_;
  SequenceWriter* sequence_ = nullptr;
  std::uint64_t sequence_chunk_ = 0;
};

}  // namespace wattline::perfetto
