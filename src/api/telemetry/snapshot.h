// Copies of an object's data, as the structs of the C interface.
#pragma once

#include <memory>
#include <memory_resource>
#include <span>

#include "api/telemetry/store.h"

namespace wattline::api::telemetry {

// Owns all that its structs point to, until `give` hands that to the program.
class Snapshot {
 public:
  wattline_telemetry_metric_list metrics(const Contents& contents);
  wattline_telemetry_event_list events(const Contents& contents, std::size_t count);
  // Without its summary and text, which need no lock.
  wattline_telemetry_report report(const Contents& contents, std::uint64_t log_failures);

  const char* copy(std::string_view text);

  template <typename Root>
  const Root* give(const Root& root) {
    auto* block = static_cast<Arena**>(arena_->allocate(sizeof(Arena*) + sizeof root));
    block[0] = arena_.release();
    return new (block + 1) Root(root);
  }
  static void free(const void* given) { delete static_cast<Arena* const*>(given)[-1]; }

 private:
  using Arena = std::pmr::monotonic_buffer_resource;

  template <typename Struct>
  const Struct* place(Struct value);
  template <typename Struct>
  const Struct* const* list(const std::vector<Struct>& values);

  std::unique_ptr<Arena> arena_ = std::make_unique<Arena>();
};

// The elements of one of a snapshot's lists.
template <typename Struct>
std::span<const Struct* const> each(const Struct* const* first, std::size_t count) {
  return {first, count};
}

}  // namespace wattline::api::telemetry
