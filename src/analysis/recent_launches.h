#pragma once

#include <algorithm>
#include <vector>

#include "analysis/range_tree.h"

namespace wattline::analysis {

struct Launch {
  TrackId thread = no_track;
  PathId path = empty_path;
  Nanos returned = 0;
};

// The newest launches by their keys: at least `least_kept` and at most twice that, in 4 MiB.
class RecentLaunches {
 public:
  static constexpr std::size_t least_kept = 65'535;

  void add(std::uint64_t key, Launch launch) {
    if (newer_.is_full()) {
      std::swap(newer_, older_);
      newer_.clear();
    }
    newer_.add(key, launch);
  }

  // It holds until the next `add`.
  [[nodiscard]] const Launch* find(std::uint64_t key) const {
    const Launch* launch = newer_.find(key);
    return launch ? launch : older_.find(key);
  }

 private:
  // A hash table is half empty, so this one holds only the places of the launches.
  class Generation {
   public:
    [[nodiscard]] bool is_full() const { return entries_.size() == least_kept; }

    void clear() {
      entries_.clear();
      std::ranges::fill(slots_, Slot{});
    }

    void add(std::uint64_t key, Launch launch) {
      if (2 * entries_.size() >= slots_.size()) grow();
      Slot& slot = slots_[slot_of(key)];
      if (slot.number != 0) {
        entries_[slot.number - 1].launch = launch;
        return;
      }
      entries_.push_back({key, launch});
      slot = {static_cast<std::uint16_t>(entries_.size()), tag_of(key)};
    }

    [[nodiscard]] const Launch* find(std::uint64_t key) const {
      const std::size_t number = slots_[slot_of(key)].number;
      return number == 0 ? nullptr : &entries_[number - 1].launch;
    }

   private:
    struct Entry {
      std::uint64_t key;
      Launch launch;
    };
    struct Slot {
      std::uint16_t number = 0;  // Of its entry, from 1.
      std::uint16_t tag = 0;     // Spares nearly every look at another key's entry.
    };
    static_assert(least_kept <= UINT16_MAX);

    static std::uint16_t tag_of(std::uint64_t key) {
      return static_cast<std::uint16_t>(mix_bits(key) >> 48);
    }

    // The key's own, or the free one that it would get.
    [[nodiscard]] std::size_t slot_of(std::uint64_t key) const {
      const std::size_t mask = slots_.size() - 1;
      for (std::size_t at = mix_bits(key) & mask;; at = (at + 1) & mask) {
        const auto [number, tag] = slots_[at];
        if (number == 0 || (tag == tag_of(key) && entries_[number - 1].key == key)) return at;
      }
    }

    void grow() {
      slots_.assign(2 * slots_.size(), {});
      std::uint16_t number = 0;
      for (const Entry& each : entries_) slots_[slot_of(each.key)] = {++number, tag_of(each.key)};
    }

    std::vector<Entry> entries_;
    std::vector<Slot> slots_{8};
  };

  Generation newer_;
  Generation older_;
};

}  // namespace wattline::analysis
