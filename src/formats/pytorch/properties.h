#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "formats/pytorch/event.h"

namespace wattline::pytorch {

inline constexpr std::size_t most_process_groups = 4'096;

// What a trace says about itself, outside its timeline.
struct Properties {
  struct Device {
    std::string name;
    std::uint64_t capacity_bytes = 0;
  };

  Nanos base_time = 0;
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> world_size;
  std::map<std::string, ProcessGroup> groups;     // By their own names, from distributedInfo,
  std::map<NameId, ProcessGroup> kernels_groups;  // and from kernels.
  bool has_one_group = false;                     // In the whole job.
  std::string machine;
  bool is_from_kineto = false;
  std::map<std::uint32_t, Device> devices;
  std::map<std::pair<std::uint32_t, std::optional<std::uint32_t>>, std::string> names;
  std::optional<std::uint32_t> gpu_process;  // The one that calls the GPU's runtime.

  // Takes one member of the top-level object. False if it is one that we need, and is not valid.
  bool read(std::string_view key, const std::string& json);
};

}  // namespace wattline::pytorch
