#pragma once

#include <memory_resource>
#include <string_view>

#include "model/flat_map.h"

namespace wattline::prometheus {

// A number for each text, from 0. With std::unordered_map, allocating and chasing its nodes was
// most of the cost of a scrape.
class TextTable {
 public:
  using Entry = std::pair<const std::string_view, std::size_t>;

  // The entry lasts as long as the table.
  Entry& operator[](std::string_view text) {
    for (std::uint64_t key = std::hash<std::string_view>{}(text);; ++key) {
      Entry*& entry = entries_[key];
      if (!entry) entry = add(text);
      if (entry->first == text) return *entry;
    }
  }

 private:
  Entry* add(std::string_view text) {
    std::pmr::polymorphic_allocator<char> allocator(&arena_);
    char* kept = allocator.allocate(text.size());
    return allocator.new_object<Entry>(std::string_view(kept, text.copy(kept, text.size())), 0U);
  }

  std::pmr::monotonic_buffer_resource arena_;
  FlatMap<Entry*> entries_;
};

}  // namespace wattline::prometheus
