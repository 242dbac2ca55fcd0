add_subdirectory(api)
add_subdirectory(fake_cuda)
add_subdirectory(fake_nvml)

add_library(fake_disk SHARED fake_disk/disk.c)
set_target_properties(fake_disk PROPERTIES C_VISIBILITY_PRESET default UNITY_BUILD OFF
                                           LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(nvtx_scenarios programs/nvtx_scenarios.cpp)
target_link_libraries(nvtx_scenarios PRIVATE nvidia_headers Threads::Threads ${CMAKE_DL_LIBS})

add_library(fake_nccl MODULE programs/fake_nccl.cpp)
target_link_libraries(fake_nccl PRIVATE nvidia_headers ${CMAKE_DL_LIBS})

add_library(stepped_clock MODULE programs/stepped_clock.c)

# Listed here too, so that the linter sees the fuzzers.
add_library(fuzzer_objects OBJECT EXCLUDE_FROM_ALL
  fuzz/channel_fuzzer.cpp fuzz/perfetto_fuzzer.cpp fuzz/pytorch_fuzzer.cpp)
target_link_libraries(fuzzer_objects PRIVATE cli)
set_target_properties(fuzzer_objects PROPERTIES UNITY_BUILD OFF)
