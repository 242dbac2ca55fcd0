#include "model/launcher.h"

#include "model/groups.h"

namespace wattline {

JobIdentity job_identity(const std::function<const char*(const char*)>& get_variable) {
  const auto value_of = [&](const char* variable) {
    const char* value = get_variable(variable);
    return std::string(value ? value : "");
  };
  const auto number_of = [&](const char* variable) {
    const DimensionValue value = parse_dimension_value(value_of(variable));
    const auto* number = std::get_if<std::int64_t>(&value);
    return number ? *number : -1;
  };
  JobIdentity identity;
  // The innermost launcher comes first: under `srun torchrun`, Slurm numbers only the nodes.
  // PMIx has no variable for the size.
  for (const auto& [of_rank, of_size] : {std::pair<const char*, const char*>{"RANK", "WORLD_SIZE"},
                                         {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                         {"PMIX_RANK", nullptr},
                                         {"PMI_RANK", "PMI_SIZE"},
                                         {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                                         {"SLURM_PROCID", "SLURM_NTASKS"}}) {
    const std::int64_t rank = number_of(of_rank);
    if (rank < 0) continue;
    if (identity.rank.empty()) identity.rank = std::to_string(rank);
    if (!of_size) continue;
    // After PMIx, it is the size of a launcher that gave the same rank.
    const std::int64_t size = number_of(of_size);
    if (identity.rank == std::to_string(rank) && size > rank && size <= most_job_ranks) {
      identity.size = static_cast<std::uint32_t>(size);
    }
    break;
  }
  for (const char* variable :
       {"SLURM_JOB_ID", "TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}) {
    // "none" is torchrun's value when the user gave no --rdzv-id.
    if (const std::string job = value_of(variable); !job.empty() && job != "none") {
      identity.job = job;
      break;
    }
  }
  return identity;
}

Dimensions dimensions_of(const JobIdentity& identity) {
  Dimensions dimensions;
  if (!identity.job.empty()) dimensions.push_back({"job", parse_dimension_value(identity.job)});
  if (!identity.rank.empty()) dimensions.push_back({"rank", parse_dimension_value(identity.rank)});
  return dimensions;
}

}  // namespace wattline
