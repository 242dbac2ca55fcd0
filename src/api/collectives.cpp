// The functions of c/collectives.h.
#include "probe/collectives.h"

#include "api/hot.h"
#include "model/groups.h"

using namespace wattline;

namespace wattline::api {
namespace {

static_assert(WATTLINE_COLLECTIVE_ENQUEUED == static_cast<int>(CollectivePhase::enqueued) &&
              WATTLINE_COLLECTIVE_COMPLETED == static_cast<int>(CollectivePhase::completed) &&
              WATTLINE_COLLECTIVE_FAILED == static_cast<int>(CollectivePhase::failed));

bool is_known(std::uint32_t group, std::uint32_t operation) {
  return (group == 0 || probe::labels.has(group)) && probe::labels.has(operation);
}

channel::GroupDeclaration checked_group(const char* name, std::uint32_t size, std::int64_t own_rank,
                                        const std::uint32_t* ranks) {
  if (name && *name == '\0') throw Error("a group's name cannot be empty");
  if (size == 0 || size > most_job_ranks) {
    throw Error("size must be from 1 to " + std::to_string(most_job_ranks));
  }
  const std::uint32_t bound = name ? most_job_ranks : size;
  if (own_rank < -1 || own_rank >= bound) {
    throw Error("own_rank must be -1, or a rank below " + std::to_string(bound));
  }
  channel::GroupDeclaration group{.size = size, .own_rank_plus_one = std::uint32_t(own_rank + 1)};
  if (ranks) {
    std::vector<std::uint32_t> sorted(ranks, ranks + size);
    std::ranges::sort(sorted);
    if (sorted.back() >= bound || std::ranges::adjacent_find(sorted) != sorted.end()) {
      throw Error("ranks must all differ, and be below " + std::to_string(bound));
    }
    if (own_rank >= 0 && !std::ranges::binary_search(sorted, own_rank)) {
      throw Error("own_rank is not among the ranks. Only a member declares a group");
    }
    if (name && size <= most_listed_ranks) group.ranks.assign(ranks, ranks + size);
  }
  if (name) group.label = probe::label_of(channel::default_domain, probe::bounded(name));
  return group;
}

}  // namespace
}  // namespace wattline::api

wattline_status wattline_group_declare(const char* name, uint32_t size, int64_t own_rank,
                                       const uint32_t* ranks, wattline_group* group) {
  WATTLINE_FORWARD(wattline_group_declare, name, size, own_rank, ranks, group);
  return api::call([&] {
    if (group) *group = {};
    const channel::GroupDeclaration declared = api::checked_group(name, size, own_rank, ranks);
    if (!probe::declare_group(declared)) {
      throw api::Refusal(WATTLINE_OVER_LIMIT, "this process has too many groups, or names");
    }
    if (group) group->id = declared.label;
  });
}

wattline_collective wattline_collective_enter(wattline_group group, wattline_name operation,
                                              uint32_t sequence) {
  WATTLINE_FORWARD(wattline_collective_enter, group, operation, sequence);
  api::ThreadState* thread = api::this_thread_if(api::is_known(group.id, operation.id));
  if (!thread) return {};
  const probe::Collective collective{sequence, static_cast<channel::Label>(group.id),
                                     static_cast<channel::Label>(operation.id)};
  probe::record_collective(*thread, collective, CollectivePhase::entered);
  return {std::bit_cast<std::uint64_t>(collective)};
}

void wattline_collective_end(wattline_collective collective, wattline_collective_outcome outcome) {
  WATTLINE_FORWARD(wattline_collective_end, collective, outcome);
  if (collective.id == 0) return;
  const auto entered = std::bit_cast<probe::Collective>(collective.id);
  if (!api::is_known(entered.group, entered.operation) || outcome < WATTLINE_COLLECTIVE_ENQUEUED ||
      outcome > WATTLINE_COLLECTIVE_FAILED) {
    return api::count(Loss::invalid_calls);
  }
  if (api::ThreadState* thread = api::ThreadState::get_even_if_off()) {
    probe::record_collective(*thread, entered, static_cast<CollectivePhase>(outcome));
  }
}

wattline_status wattline_collectives_stopped(const char* reason) {
  WATTLINE_FORWARD(wattline_collectives_stopped, reason);
  return api::call([&] {
    const std::string why(probe::bounded(&api::required(reason, "reason")));
    probe::Process::open().note("collectives_stopped",
                                "Collectives are no longer recorded: " + why + ".");
  });
}
