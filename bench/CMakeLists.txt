add_executable(nvtx_ranges nvtx_ranges.cpp)
target_link_libraries(nvtx_ranges PRIVATE channel nvidia_headers ${CMAKE_DL_LIBS})

add_executable(collector_rate collector_rate.cpp)
target_link_libraries(collector_rate PRIVATE collector)

add_executable(serving_rate serving_rate.cpp)
target_link_libraries(serving_rate PRIVATE collector)

# These feed the analysis from the tests' simulators.
foreach(name IN ITEMS energy_fit request_energy slow_causes ledger_memory sampled_totals live_summary
                     stragglers)
  add_executable(${name} ${name}.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE analysis)
endforeach()

add_executable(diff_gate diff_gate.cpp)
target_include_directories(diff_gate PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(diff_gate PRIVATE analysis diff)

add_executable(cuda_launch cuda_launch.cpp)
target_link_libraries(cuda_launch PRIVATE cuda_driver Threads::Threads)

# Finds CUPTI and chooses its calls with the probe's own code, so that both do the same work there.
add_library(bare_cupti SHARED bare_cupti.cpp)
target_link_libraries(bare_cupti PRIVATE probe nvidia_headers)
target_link_options(bare_cupti PRIVATE LINKER:--exclude-libs,ALL)

add_executable(sensor_cost sensor_cost.cpp)
target_link_libraries(sensor_cost PRIVATE sensors nvidia_headers)

# `scripts/setup.sh bench` installs the peers. Without them, these time wattline alone.
add_executable(library_metrics library_metrics.cpp)
target_link_libraries(library_metrics PRIVATE wattline_library)
add_executable(scrape scrape.cpp)
target_link_libraries(scrape PRIVATE export_prometheus format_state)
find_library(PROMETHEUS_LIBRARY prometheus-cpp-core)
if(PROMETHEUS_LIBRARY)
  foreach(name IN ITEMS library_metrics scrape)
    target_link_libraries(${name} PRIVATE ${PROMETHEUS_LIBRARY})
    target_compile_definitions(${name} PRIVATE HAS_PROMETHEUS)
  endforeach()
endif()

add_executable(library_spans library_spans.cpp)
target_link_libraries(library_spans PRIVATE wattline_library channel)
find_package(Tracy QUIET CONFIG HINTS ${PROJECT_SOURCE_DIR}/.cache/tracy)
if(Tracy_FOUND)
  target_link_libraries(library_spans PRIVATE Tracy::TracyClient)
endif()

add_executable(soak soak.cpp)
target_link_libraries(soak PRIVATE wattline_library Threads::Threads)

add_executable(telemetry_calls telemetry_calls.cpp)
target_link_libraries(telemetry_calls PRIVATE wattline_library)

add_executable(serving_file serving_file.cpp)
target_include_directories(serving_file PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(serving_file PRIVATE format_perfetto_reader)

add_executable(long_recording long_recording.cpp)
target_include_directories(long_recording PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(long_recording PRIVATE format_perfetto)

add_executable(serving_calls serving.cpp)
target_link_libraries(serving_calls PRIVATE wattline_library)

find_library(OPENCL_LIBRARY OpenCL REQUIRED)
add_executable(opencl_overhead opencl_overhead.cpp)
target_link_libraries(opencl_overhead PRIVATE wattline_library opencl_headers ${OPENCL_LIBRARY})

get_directory_property(programs BUILDSYSTEM_TARGETS)
add_custom_target(benchmarks DEPENDS ${programs})
