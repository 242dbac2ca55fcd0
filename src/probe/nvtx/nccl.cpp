#include "probe/nvtx/nccl.h"

#include <atomic>
#include <charconv>

#include "model/groups.h"
#include "model/nccl_group.h"
#include "probe/collectives.h"
#include "probe/guard.h"
#include "probe/process.h"

namespace wattline::probe::nvtx::nccl {

namespace {

enum class Role : std::uint8_t { none, collective, pairwise, describes, all_in_one_process };

struct Function {
  Role role = Role::none;
  const char* operation = nullptr;
};

// By NCCL's number for the function's schema, which it keeps from release to release. The payloads
// of ncclCommSplit and ncclCommShrink give the size of the parent, and so are passed over. From 25
// on, they are of the collectives that take a configuration, such as ncclAllReduceConfig.
constexpr Function function_of(std::uint64_t schema) {
  switch (schema) {
    case 0:                             // ncclCommInitRank
    case 2:                             // ncclCommDestroy
    case 3:                             // ncclCommAbort
    case 11:                            // ncclCommInitRankConfig
    case 12:                            // ncclCommInitRankScalable
    case 19:                            // ncclCommRevoke
    case 20: return {Role::describes};  // ncclCommGrow
    case 1: return {Role::all_in_one_process};
    case 4:
    case 28: return {Role::collective, "all_gather"};
    case 5:
    case 25: return {Role::collective, "all_reduce"};
    case 6:
    case 26: return {Role::collective, "broadcast"};
    case 7:
    case 29: return {Role::collective, "reduce_scatter"};
    case 8:
    case 27: return {Role::collective, "reduce"};
    case 9: return {Role::pairwise, "send"};
    case 10: return {Role::pairwise, "recv"};
    case 16:
    case 30: return {Role::collective, "all_to_all"};
    case 17:
    case 31: return {Role::collective, "gather"};
    case 18:
    case 32: return {Role::collective, "scatter"};
    default: return {};
  }
}

constexpr std::uint8_t absent = UINT8_MAX;

// Where a payload has its fields. With a size of 0, it is unknown or names no communicator.
struct alignas(8) Layout {
  std::uint8_t size = 0;
  std::uint8_t communicator = absent;
  std::uint8_t ranks = absent;
  std::uint8_t rank = absent;
  std::uint32_t operation = 0;  // A Label.
};

struct Communicator {
  std::atomic<std::uint64_t> hash;
  std::atomic<std::uint32_t> calls;
  std::atomic<std::uint32_t> rank_plus_one;
  std::atomic<Label> label;
  std::atomic<bool> has_several_ranks;  // In this process, so that no count of its calls is right.
};

// A collective's range, and how many ranges of NCCL's are open inside it.
struct Entered {
  Collective collective{};
  std::uint32_t inner_ranges = 0;
};

constinit std::array<std::atomic<Layout>, 33> layouts{};
constinit std::array<Communicator, 2 * channel::most_groups> communicators{};
constinit thread_local Entered entered;

// Null, and counted, if there is no room.
Communicator* communicator_of(std::uint64_t hash) {
  for (std::size_t step = 0; step < 64; ++step) {
    Communicator& slot = communicators[((hash * scatter >> 32) + step) % communicators.size()];
    std::uint64_t found = slot.hash;
    if (found == 0 && slot.hash.compare_exchange_strong(found, hash)) found = hash;
    if (found != hash) continue;
    if (slot.label == 0) {
      std::array<char, nccl_group_prefix.size() + 16> name{};
      char* digits = std::ranges::copy(nccl_group_prefix, name.data()).out;
      const char* end = std::to_chars(digits, name.data() + name.size(), hash, 16).ptr;
      slot.label = label_of(channel::default_domain, {name.data(), end});
    }
    return &slot;
  }
  count_loss(Loss::names_over_limit);
  return nullptr;
}

template <typename Value>
Value field_of(const nvtxPayloadData_t& data, std::uint8_t offset) {
  Value value{};
  if (offset != absent) {
    std::memcpy(&value, static_cast<const char*>(data.payload) + offset, sizeof value);
  }
  return value;
}

// A communicator's ranks are its own, and nothing says which of the job's they are.
void describe(Communicator& communicator, std::uint32_t size, std::uint32_t rank) {
  if (size > most_job_ranks || rank >= size) return;
  const std::uint32_t before = communicator.rank_plus_one.exchange(rank + 1);
  if (before != 0 && before != rank + 1) communicator.has_several_ranks = true;
  if (before == 0) guarded([&] { declare_group({.label = communicator.label, .size = size}); });
}

// Empty unless it is that of a collective.
std::optional<Collective> read(const nvtxPayloadData_t* data) {
  if (!data || !data->payload) return std::nullopt;
  const std::uint64_t schema = data->schemaId - NVTX_PAYLOAD_SCHEMA_ID_STATIC_START;
  const Layout layout = schema < layouts.size() ? layouts[schema].load() : Layout{};
  if (layout.size == 0 || data->size != layout.size) return std::nullopt;
  // It is 0 for a null communicator, and for one that is still being made in the background.
  const auto hash = field_of<std::uint64_t>(*data, layout.communicator);
  if (hash == 0) return std::nullopt;

  Communicator* communicator = communicator_of(hash);
  const Role role = function_of(schema).role;
  if (role == Role::collective || role == Role::pairwise) {
    const bool counts =
        role == Role::collective && communicator && !communicator->has_several_ranks;
    return Collective{counts ? ++communicator->calls : 0,
                      communicator ? communicator->label.load() : Label{0},
                      static_cast<Label>(layout.operation)};
  }
  if (!communicator) return std::nullopt;
  const auto size = field_of<std::uint32_t>(*data, layout.ranks);
  if (role == Role::all_in_one_process && size > 1) communicator->has_several_ranks = true;
  describe(*communicator, size, field_of<std::uint32_t>(*data, layout.rank));
  return std::nullopt;
}

}  // namespace

void add_schema(const nvtxPayloadSchemaAttr_t& schema) noexcept {
  constexpr std::uint64_t needed =
      NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
      NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID;
  if ((schema.fieldMask & needed) != needed || !schema.entries) return;
  const std::uint64_t number = schema.schemaId - NVTX_PAYLOAD_SCHEMA_ID_STATIC_START;
  const Function function = function_of(number);
  if (function.role == Role::none || schema.payloadStaticSize >= absent) return;

  Layout layout{.size = static_cast<std::uint8_t>(schema.payloadStaticSize)};
  for (const nvtxPayloadSchemaEntry_t& entry : std::span(schema.entries, schema.numEntries)) {
    const auto place = [&](std::uint64_t type, std::size_t bytes) {
      const bool fits = entry.offset < layout.size && entry.offset + bytes <= layout.size;
      return entry.type == type && fits ? static_cast<std::uint8_t>(entry.offset) : absent;
    };
    const std::string_view name = bounded(entry.name);
    if (name == "NCCL communicator ID") {
      layout.communicator = place(NVTX_PAYLOAD_ENTRY_TYPE_UINT64, sizeof(std::uint64_t));
    } else if (name == "No. of ranks" || name == "No. of devices") {
      layout.ranks = place(NVTX_PAYLOAD_ENTRY_TYPE_INT, sizeof(int));
    } else if (name == "Rank") {
      layout.rank = place(NVTX_PAYLOAD_ENTRY_TYPE_INT, sizeof(int));
    }
  }
  if (layout.communicator == absent) return;
  if (function.operation) layout.operation = label_of(channel::default_domain, function.operation);
  layouts[number] = layout;
}

void pushed(const nvtxEventAttributes_t* attributes) noexcept {
  if (entered.collective.operation != 0) {
    ++entered.inner_ranges;
    return;
  }
  if (!attributes || attributes->size < sizeof *attributes ||
      attributes->payloadType != NVTX_PAYLOAD_TYPE_EXT || attributes->reserved0 < 1) {
    return;
  }
  const std::optional<Collective> collective =
      read(std::bit_cast<const nvtxPayloadData_t*>(attributes->payload.ullValue));
  const std::uint32_t epoch = current_epoch();
  if (ThreadState* thread = collective && epoch != 0 ? ThreadState::get(epoch) : nullptr) {
    entered = {*collective};
    record_collective(*thread, *collective, CollectivePhase::entered);
  }
}

void popped(const nvtxPayloadData_t* payload) noexcept {
  if (entered.collective.operation == 0) {
    read(payload);
  } else if (entered.inner_ranges > 0) {
    --entered.inner_ranges;
  } else if (const Collective ended = std::exchange(entered, {}).collective;
             ThreadState* thread = ThreadState::get_even_if_off()) {
    record_collective(*thread, ended, CollectivePhase::enqueued);
  }
}

}  // namespace wattline::probe::nvtx::nccl
