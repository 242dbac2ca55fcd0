#include "formats/pytorch/groups.h"

#include <gtest/gtest.h>

namespace wattline::pytorch {
namespace {

// The profiling titles of ProcessGroupNCCL and ProcessGroupGloo, and the names that their methods
// and a kernel's "Collective name" have in one version or another.
TEST(BackendRange, KnowsEachOfPytorchsSpellings) {
  using enum CollectiveShape;
  struct Row {
    std::string_view operation;
    CollectiveShape shape;
    std::vector<std::string> spellings;
  };
  const std::vector<Row> rows{
      {"all_gather",
       joint,
       {"all_gather", "_all_gather_base", "all_gather_into_tensor_coalesced", "allgather",
        "_allgather_base", "allgather_coalesced", "allgather_into_tensor_coalesced",
        "all_gather_single", "all_gather_single_coalesced"}},
      {"all_reduce",
       joint,
       {"all_reduce", "allreduce", "allreduce_coalesced", "allreduce_sparse", "sparse_all_reduce"}},
      {"all_to_all",
       joint,
       {"all_to_all", "all_to_allv", "alltoall", "alltoall_base", "all_to_all_single",
        "all_to_all_v_single"}},
      {"reduce_scatter",
       joint,
       {"reduce_scatter", "_reduce_scatter_base", "reduce_scatter_tensor_coalesced",
        "reduce_scatter_single", "reduce_scatter_single_coalesced"}},
      {"barrier", joint, {"barrier", "all_reduce_barrier"}},
      {"broadcast", rooted, {"broadcast", "_broadcast_oop"}},
      {"reduce", rooted, {"reduce", "_reduce_oop"}},
      {"gather", rooted, {"gather", "gather_single", "gather_into_tensor"}},
      {"scatter", rooted, {"scatter"}},
      {"send", pairwise, {"send", "send 0->1"}},
      {"recv", pairwise, {"recv", "recv 1<-0", "recvAnySource"}}};
  for (const auto& [operation, shape, spellings] : rows) {
    for (const std::string& spelling : spellings) {
      for (const char* backend : {"nccl:", "gloo:"}) {
        const BackendRange range = backend_range(backend + spelling).value_or(BackendRange{});
        EXPECT_EQ(range.operation, operation) << backend << spelling;
        EXPECT_EQ(shape_of_collective(range.operation), shape) << backend << spelling;
      }
    }
  }
}

TEST(BackendRange, LeavesTheOperationOfABatchToItsKernel) {
  for (const char* name : {"nccl:coalesced", "nccl:", "c10d::allgather_", "all_reduce"}) {
    EXPECT_FALSE(backend_range(name)) << name;
  }
}

}  // namespace
}  // namespace wattline::pytorch
