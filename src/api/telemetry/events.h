// Events as flat bytes, so that keeping one allocates nothing once the ring has gone round.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "api/boundary.h"
#include "api/telemetry/bounds.h"

namespace wattline::api::telemetry {

// Shortens the texts of one call, never inside a character, and counts how many it had to.
struct Cutter {
  std::string_view name(std::string_view whole) {
    return cut(whole, limits::telemetry::name_bytes);
  }
  std::string_view text(std::string_view whole) {
    return cut(whole, limits::telemetry::text_bytes);
  }
  std::string_view cut(std::string_view whole, std::size_t most);

  std::uint64_t cuts = 0;
};

// Writes the category, the name, and then each property's type, name and value. A NUL ends each
// text. A property for which there is no room is left out, and counts as a cut.
class EventWriter {
 public:
  EventWriter(std::string_view category, std::string_view name, Cutter& cutter);

  void add_integer(std::string_view name, std::int64_t value) {
    add_number(WATTLINE_INTEGER, name, &value);
  }
  void add_boolean(std::string_view name, std::int64_t value) {
    add_number(WATTLINE_BOOLEAN, name, &value);
  }
  void add_text(std::string_view name, std::string_view value);
  void add(const Property& property);

  [[nodiscard]] std::string_view bytes() const { return {bytes_.data(), size_}; }
  // The category and the name, with the NUL between them.
  [[nodiscard]] std::string_view kind() const { return {bytes_.data(), kind_size_}; }

 private:
  void add_number(wattline_value_type type, std::string_view name, const void* eight_bytes);
  bool start_property(wattline_value_type type, std::string_view name, std::size_t value_size);
  void put(std::string_view text);

  Cutter& cutter_;
  std::size_t size_ = 0;
  std::size_t kind_size_ = 0;
  std::array<char, limits::telemetry::event_bytes> bytes_;
};

// Points into what an EventWriter wrote.
struct EventView {
  explicit EventView(std::string_view bytes);

  const char* category;
  const char* name;
  std::size_t count = 0;
  std::array<wattline_property, limits::properties> properties;
};

// The newest events.
class EventRing {
 public:
  struct Event {
    Nanos time = 0;
    std::string bytes;
  };

  explicit EventRing(std::size_t capacity) : capacity_(capacity) {}

  void add(Nanos time, std::string_view bytes);

  [[nodiscard]] std::uint64_t total() const { return total_; }
  [[nodiscard]] std::size_t size() const { return events_.size(); }
  // From 0, the oldest.
  const Event& operator[](std::size_t at) const { return events_[(next_ + at) % events_.size()]; }

 private:
  std::size_t capacity_;
  std::vector<Event> events_;
  std::size_t next_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace wattline::api::telemetry
