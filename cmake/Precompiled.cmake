# A sanitized build spends most of its time on parsing and instantiating the headers that nearly all
# layers or all tests include, so it compiles those once. The release build has no such header: it is
# the one that checks the layering and each file's includes.
set(common_headers
    <algorithm> <array> <atomic> <bit> <charconv> <chrono> <cmath> <condition_variable> <deque>
    <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional> <ranges> <set> <span>
    <string> <thread> <unordered_map> <variant> <vector>
    <model/records.h> <model/summary.h>)

function(wattline_precompile name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_precompile_headers(${name} PRIVATE ${common_headers} ${ARGN})
endfunction()

if(WATTLINE_SANITIZE)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  # A header is of no use to a target whose code is position independent in another way.
  add_compile_options(-fPIC)
  wattline_precompile(layer_headers <fmt/core.h>)
  if(WATTLINE_TESTS)
    wattline_precompile(test_headers <random> <gtest/gtest.h> <rapidcheck/gtest.h>)
    target_link_libraries(test_headers PRIVATE GTest::gtest rapidcheck)
  endif()
endif()

function(wattline_use_precompiled target headers)
  if(WATTLINE_SANITIZE)
    target_precompile_headers(${target} REUSE_FROM ${headers})
  endif()
endfunction()
