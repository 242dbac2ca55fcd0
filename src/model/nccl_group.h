#pragma once

#include <string_view>

namespace wattline {

// Starts the name of a group that is known from NCCL's own ranges. Its communicator's hash follows.
inline constexpr std::string_view nccl_group_prefix = "nccl:";

}  // namespace wattline
