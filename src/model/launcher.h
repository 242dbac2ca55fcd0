#pragma once

#include <functional>
#include <string>

#include "model/dimension.h"

namespace wattline {

// What torchrun, Slurm or MPI says about a process. A part is empty or 0 when unknown.
struct JobIdentity {
  std::string rank;
  std::string job;
  std::uint32_t size = 0;  // How many ranks there are.
};

JobIdentity job_identity(const std::function<const char*(const char*)>& get_variable);

Dimensions dimensions_of(const JobIdentity& identity);

}  // namespace wattline
