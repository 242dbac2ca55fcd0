// Resource types and error codes: their names, and how each vendor's errors map onto ours.
#pragma once

#include <array>
#include <cstdint>

#include "api/boundary.h"

namespace wattline::api::telemetry {

// In the order of their numbers.
inline constexpr std::array resource_type_names{
    "buffer",  "texture", "compute_pipeline_state", "render_pipeline_state", "command_queue",
    "library", "function"};
inline constexpr std::array error_domain_names{"cuda", "opencl", "metal_command_buffer",
                                               "metal_library"};
inline constexpr std::array error_code_names{"unknown",
                                             "success",
                                             "device_not_found",
                                             "device_not_supported",
                                             "device_removed",
                                             "invalid_device",
                                             "device_not_ready",
                                             "device_lost",
                                             "device_unavailable",
                                             "out_of_memory",
                                             "resource_allocation_failed",
                                             "buffer_allocation_failed",
                                             "texture_allocation_failed",
                                             "insufficient_memory",
                                             "command_buffer_error",
                                             "command_buffer_not_enqueued",
                                             "command_encoder_error",
                                             "invalid_command_queue",
                                             "not_ready",
                                             "timeout",
                                             "busy",
                                             "temporary_resource_unavailable",
                                             "compilation_error",
                                             "invalid_operation",
                                             "invalid_argument",
                                             "internal_error",
                                             "resource_limit_exceeded",
                                             "system_failure",
                                             "hardware_failure",
                                             "driver_error",
                                             "unsupported_feature"};

struct NativeError {
  wattline_error_domain domain;
  std::int64_t code;
};

wattline_error_code code_of(NativeError error);

}  // namespace wattline::api::telemetry
