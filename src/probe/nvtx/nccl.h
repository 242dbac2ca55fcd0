// Reads collectives out of the payloads of NCCL's ranges. NCCL gives them no numbers, so each
// communicator's calls are counted here, at every level.
#pragma once

#include <nvtx3/nvToolsExtPayload.h>

#include <bit>

#include "probe/names.h"

namespace wattline::probe::nvtx::nccl {

inline constexpr std::string_view domain_name = "NCCL";

// Set in its domain's handle, above the Domain, so that telling it from others takes no load.
inline constexpr std::uintptr_t handle_flag = std::uintptr_t{1} << (8 * sizeof(Domain));

inline nvtxDomainHandle_t as_its(nvtxDomainHandle_t handle) {
  return std::bit_cast<nvtxDomainHandle_t>(std::bit_cast<std::uintptr_t>(handle) | handle_flag);
}

inline bool is_its(nvtxDomainHandle_t handle) {
  return __builtin_expect(std::bit_cast<std::uintptr_t>(handle) & handle_flag, 0) != 0;
}

void add_schema(const nvtxPayloadSchemaAttr_t& schema) noexcept;

// For each push and pop of its domain.
void pushed(const nvtxEventAttributes_t* attributes) noexcept;
void popped(const nvtxPayloadData_t* payload = nullptr) noexcept;

}  // namespace wattline::probe::nvtx::nccl
