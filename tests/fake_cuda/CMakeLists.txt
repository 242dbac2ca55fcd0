# A driver and a CUPTI that stand in for NVIDIA's, built on NVIDIA's headers. Each lands in a
# folder of its own, so a test chooses what the loader can find.
function(fake_library target name version folder)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} CXX_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  target_link_libraries(${target} PRIVATE nvidia_headers Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

fake_library(fake_driver cuda 1 driver driver.cpp events.cpp)
foreach(major 12 13)
  fake_library(fake_cupti${major} cupti ${major} cupti${major} cupti.cpp)
  target_compile_definitions(fake_cupti${major} PRIVATE FAKE_CUDA_MAJOR=${major})
  target_link_libraries(fake_cupti${major} PRIVATE fake_driver)
endforeach()

# A client that uses CUPTI as torch.profiler does, linked in both of the usual ways.
foreach(binding lazy now)
  fake_library(profiler_${binding} profiler_${binding} 1 . profiler.cpp)
  target_link_libraries(profiler_${binding} PRIVATE fake_cupti13)
  target_link_options(profiler_${binding} PRIVATE LINKER:-z,${binding} LINKER:-z,relro)
endforeach()

fake_library(subscriber subscriber 1 . subscriber.cpp)
target_link_libraries(subscriber PRIVATE fake_cupti13)
