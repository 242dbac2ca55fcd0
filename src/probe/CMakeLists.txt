wattline_layer(probe
  SOURCES collectives.cpp device_queue.cpp first_copy.cpp free_ranges.cpp instruments.cpp levels.cpp
          names.cpp process.cpp registry.cpp service.cpp setup_lock.cpp thread_cells.cpp
          thread_pool.cpp thread_state.cpp
          cuda/calls.cpp cuda/converter.cpp cuda/cupti.cpp cuda/driver.cpp cuda/events.cpp
          cuda/handover.cpp cuda/imports.cpp cuda/lanes.cpp cuda/loaded_objects.cpp
          cuda/sieve.cpp cuda/tracer.cpp cuda/wall_clock.cpp
          nvtx/injection.cpp nvtx/messages.cpp nvtx/nccl.cpp
          opencl/errors.cpp opencl/harvester.cpp opencl/hook_calls.cpp opencl/hook_commands.cpp
          opencl/hook_extensions.cpp opencl/hook_memory.cpp opencl/hook_queues.cpp
          opencl/layer.cpp opencl/queues.cpp opencl/tracer.cpp
          sampling/budget.cpp sampling/draws.cpp sampling/schedule.cpp sampling/work_sampler.cpp
  USES channel public_headers
  PRIVATE nvidia_headers opencl_headers ${CMAKE_DL_LIBS}
  TESTS name_table_test.cpp cuda/sieve_test.cpp cuda/wall_clock_test.cpp
        sampling/sampling_test.cpp)
target_compile_definitions(probe PRIVATE NVTX_NO_IMPL)
target_compile_options(probe PRIVATE -fno-plt)
# The benchmarks' bare CUPTI client links these without the rest.
set_source_files_properties(cuda/calls.cpp cuda/cupti.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
