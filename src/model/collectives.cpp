#include "model/collectives.h"

#include <algorithm>

#include "model/pairwise.h"

namespace wattline {
namespace {

// What follows the library's prefix: "AllReduce_Sum_f32_RING_LL(...)".
std::optional<std::string_view> kernel_operation(std::string_view name) {
  if (name.starts_with("void ")) name.remove_prefix(5);
  for (const std::string_view prefix :
       {"ncclKernel_", "ncclDevKernel_", "ncclSymDevKernel_", "ncclSymkDevKernel_",
        "ncclDevKernelDebug_", "rccl_main_kernel", "rcclGenericKernel", "mscclKernel_"}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return std::nullopt;
}

}  // namespace

CollectiveShape shape_of_collective(std::string_view name) {
  const auto is_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  };
  if (const std::optional<std::string_view> rest = kernel_operation(name)) {
    // "SendRecv" is also the kernel of an all-to-all, and only its times can tell which it was.
    name = rest->substr(0, rest->find_first_of("_(<"));
    return is_any({"Broadcast", "Reduce"}) ? CollectiveShape::rooted : CollectiveShape::joint;
  }
  if (as_pairwise(name)) return CollectiveShape::pairwise;
  return is_any({"broadcast", "reduce", "gather", "scatter"}) ? CollectiveShape::rooted
                                                              : CollectiveShape::joint;
}

bool is_collective_kernel(std::string_view name) { return kernel_operation(name).has_value(); }

bool is_step_range(std::string_view name) {
  return name == "step" || name.starts_with("ProfilerStep#");
}

}  // namespace wattline
