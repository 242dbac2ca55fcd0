#pragma once

#include <functional>
#include <span>
#include <vector>

#include "formats/input/temporary_file.h"
#include "formats/pytorch/event.h"

namespace wattline::pytorch {

// Puts any number of events into time order in bounded memory, by writing sorted runs to a
// temporary file. At one time, the longer of two spans comes first; other ties keep their order.
// Throws an Error if the file cannot be written.
class Sorter {
 public:
  explicit Sorter(std::size_t events_in_memory);

  void add(std::span<const Event> events);
  void replay(const std::function<void(const Event&)>& take);

 private:
  struct Key {
    Nanos start;
    std::size_t index;
  };

  std::vector<Key> sorted_keys();
  void spill();
  void merge_runs(const std::function<void(const Event&)>& take);

  std::size_t capacity_;
  std::vector<Event> events_;
  TemporaryFile file_{nullptr, std::fclose};
  std::vector<std::size_t> run_ends_;  // In events from the start of the file.
};

}  // namespace wattline::pytorch
