#include <gtest/gtest.h>

#include "wattline/telemetry.hpp"

namespace wattline {
namespace {

std::string names_up_to_null(const char* (*name_of)(std::int32_t)) {
  std::string all;
  for (std::int32_t number = 0; name_of(number); ++number) all.append(name_of(number)).append(" ");
  return all;
}

TEST(TelemetryCodes, KeepTheirNumbersAndNames) {
  EXPECT_EQ(names_up_to_null(wattline_resource_type_name),
            "buffer texture compute_pipeline_state render_pipeline_state command_queue library "
            "function ");
  EXPECT_EQ(names_up_to_null(wattline_error_domain_name),
            "cuda opencl metal_command_buffer metal_library ");
  EXPECT_EQ(names_up_to_null(wattline_error_code_name),
            "unknown success device_not_found device_not_supported device_removed invalid_device "
            "device_not_ready device_lost device_unavailable out_of_memory "
            "resource_allocation_failed buffer_allocation_failed texture_allocation_failed "
            "insufficient_memory command_buffer_error command_buffer_not_enqueued "
            "command_encoder_error invalid_command_queue not_ready timeout busy "
            "temporary_resource_unavailable compilation_error invalid_operation invalid_argument "
            "internal_error resource_limit_exceeded system_failure hardware_failure driver_error "
            "unsupported_feature ");
  EXPECT_EQ(wattline_error_code_name(-1), nullptr);
  EXPECT_STREQ(error_code_name(ErrorCode::unsupported_feature), "unsupported_feature");
  EXPECT_STREQ(resource_type_name(ResourceType::command_queue), "command_queue");
  EXPECT_STREQ(error_domain_name(ErrorDomain::opencl), "opencl");
}

TEST(TelemetryCodes, AreUnknownForNumbersThatNoVendorUses) {
  EXPECT_EQ((NativeError{ErrorDomain::cuda, 2}.code()), ErrorCode::out_of_memory);
  EXPECT_EQ((NativeError{ErrorDomain::cuda, (std::int64_t{1} << 32) + 2}.code()),
            ErrorCode::unknown);
  EXPECT_EQ((NativeError{ErrorDomain::opencl, 2}.code()), ErrorCode::unknown);
  EXPECT_EQ(wattline_error_code_of(99, 0), WATTLINE_ERROR_UNKNOWN);
}

}  // namespace
}  // namespace wattline
