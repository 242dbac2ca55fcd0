# These see only the public headers and the shared library, as a user's program does.
add_executable(api_test bad_input_test.cpp kernels_test.cpp levels_test.cpp metrics_test.cpp
                        serving_bad_input_test.cpp serving_instruments_test.cpp
                        serving_requests_test.cpp threads_test.cpp tracks_test.cpp)
target_link_libraries(api_test PRIVATE wattline_library GTest::gtest_main)
target_compile_options(api_test PRIVATE -O0)
add_test(NAME api COMMAND api_test)
set_tests_properties(api PROPERTIES TIMEOUT 300)

add_executable(api_scenarios scenarios.cpp)
target_link_libraries(api_scenarios PRIVATE wattline_library Threads::Threads)
if(WATTLINE_SANITIZE)
  target_compile_definitions(api_scenarios PRIVATE SANITIZED)
endif()

add_executable(api_from_c from_c.c)
target_link_libraries(api_from_c PRIVATE wattline_library)
set_target_properties(api_from_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

add_executable(api_loads_late loads_late.cpp)
target_link_libraries(api_loads_late PRIVATE public_headers Threads::Threads ${CMAKE_DL_LIBS})
