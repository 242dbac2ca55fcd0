// The resource types and error codes of execution telemetry.
#ifndef WATTLINE_TELEMETRY_CODES_HPP
#define WATTLINE_TELEMETRY_CODES_HPP

#include "wattline/base.hpp"
#include "wattline/c/telemetry.h"

namespace wattline {
inline namespace WATTLINE_EDITION {

enum class ResourceType : std::uint8_t {
  buffer = WATTLINE_RESOURCE_BUFFER,
  texture = WATTLINE_RESOURCE_TEXTURE,
  compute_pipeline_state = WATTLINE_RESOURCE_COMPUTE_PIPELINE_STATE,
  render_pipeline_state = WATTLINE_RESOURCE_RENDER_PIPELINE_STATE,
  command_queue = WATTLINE_RESOURCE_COMMAND_QUEUE,
  library = WATTLINE_RESOURCE_LIBRARY,
  function = WATTLINE_RESOURCE_FUNCTION,
};

// What went wrong in a GPU runtime, whoever made it.
enum class ErrorCode : std::uint8_t {
  unknown = WATTLINE_ERROR_UNKNOWN,
  success = WATTLINE_ERROR_SUCCESS,
  device_not_found = WATTLINE_ERROR_DEVICE_NOT_FOUND,
  device_not_supported = WATTLINE_ERROR_DEVICE_NOT_SUPPORTED,
  device_removed = WATTLINE_ERROR_DEVICE_REMOVED,
  invalid_device = WATTLINE_ERROR_INVALID_DEVICE,
  device_not_ready = WATTLINE_ERROR_DEVICE_NOT_READY,
  device_lost = WATTLINE_ERROR_DEVICE_LOST,
  device_unavailable = WATTLINE_ERROR_DEVICE_UNAVAILABLE,
  out_of_memory = WATTLINE_ERROR_OUT_OF_MEMORY,
  resource_allocation_failed = WATTLINE_ERROR_RESOURCE_ALLOCATION_FAILED,
  buffer_allocation_failed = WATTLINE_ERROR_BUFFER_ALLOCATION_FAILED,
  texture_allocation_failed = WATTLINE_ERROR_TEXTURE_ALLOCATION_FAILED,
  insufficient_memory = WATTLINE_ERROR_INSUFFICIENT_MEMORY,
  command_buffer_error = WATTLINE_ERROR_COMMAND_BUFFER_ERROR,
  command_buffer_not_enqueued = WATTLINE_ERROR_COMMAND_BUFFER_NOT_ENQUEUED,
  command_encoder_error = WATTLINE_ERROR_COMMAND_ENCODER_ERROR,
  invalid_command_queue = WATTLINE_ERROR_INVALID_COMMAND_QUEUE,
  not_ready = WATTLINE_ERROR_NOT_READY,
  timeout = WATTLINE_ERROR_TIMEOUT,
  busy = WATTLINE_ERROR_BUSY,
  temporary_resource_unavailable = WATTLINE_ERROR_TEMPORARY_RESOURCE_UNAVAILABLE,
  compilation_error = WATTLINE_ERROR_COMPILATION_ERROR,
  invalid_operation = WATTLINE_ERROR_INVALID_OPERATION,
  invalid_argument = WATTLINE_ERROR_INVALID_ARGUMENT,
  internal_error = WATTLINE_ERROR_INTERNAL_ERROR,
  resource_limit_exceeded = WATTLINE_ERROR_RESOURCE_LIMIT_EXCEEDED,
  system_failure = WATTLINE_ERROR_SYSTEM_FAILURE,
  hardware_failure = WATTLINE_ERROR_HARDWARE_FAILURE,
  driver_error = WATTLINE_ERROR_DRIVER_ERROR,
  unsupported_feature = WATTLINE_ERROR_UNSUPPORTED_FEATURE,
};

// Whose number a native error is. CUDA's runtime and driver share theirs.
enum class ErrorDomain : std::uint8_t {
  cuda = WATTLINE_DOMAIN_CUDA,
  opencl = WATTLINE_DOMAIN_OPENCL,
  metal_command_buffer = WATTLINE_DOMAIN_METAL_COMMAND_BUFFER,
  metal_library = WATTLINE_DOMAIN_METAL_LIBRARY,
};

// As spelled above. Null for any other number.
inline const char* resource_type_name(ResourceType type) {
  return wattline_resource_type_name(static_cast<wattline_resource_type>(type));
}
inline const char* error_code_name(ErrorCode code) {
  return wattline_error_code_name(static_cast<wattline_error_code>(code));
}
inline const char* error_domain_name(ErrorDomain domain) {
  return wattline_error_domain_name(static_cast<wattline_error_domain>(domain));
}

// Such as {ErrorDomain::cuda, cudaErrorMemoryAllocation}.
struct NativeError {
  ErrorDomain domain;
  std::int64_t value;

  // ErrorCode::unknown for a number that this release does not know.
  [[nodiscard]] ErrorCode code() const {
    return static_cast<ErrorCode>(
        wattline_error_code_of(static_cast<wattline_error_domain>(domain), value));
  }
  friend bool operator==(NativeError a, NativeError b) {
    return a.domain == b.domain && a.value == b.value;
  }
  friend bool operator!=(NativeError a, NativeError b) { return !(a == b); }
};

}  // namespace WATTLINE_EDITION
}  // namespace wattline

#endif
