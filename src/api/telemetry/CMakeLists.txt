wattline_layer(api_telemetry
  SOURCES codes.cpp events.cpp log.cpp mirror.cpp report_text.cpp snapshot.cpp store.cpp table.cpp
          telemetry.cpp
  USES api
  PRIVATE format_encoding format_text nvidia_headers opencl_headers)

# Through the shared library, whose C++ runtime is not the test's.
if(WATTLINE_TESTS)
  add_executable(api_telemetry_test codes_test.cpp log_test.cpp store_test.cpp threads_test.cpp)
  target_link_libraries(api_telemetry_test PRIVATE wattline_library GTest::gtest_main)
  target_compile_options(api_telemetry_test PRIVATE -O0)
  add_test(NAME api_telemetry COMMAND api_telemetry_test)
  set_tests_properties(api_telemetry PROPERTIES TIMEOUT 300)
endif()
