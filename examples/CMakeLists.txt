find_library(OPENCL_LIBRARY OpenCL REQUIRED)

# Calls the CUDA driver without linking it, so that it builds and starts on any machine.
add_library(cuda_driver INTERFACE)
target_include_directories(cuda_driver INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(cuda_driver INTERFACE nvidia_headers ${CMAKE_DL_LIBS})

add_executable(demo demo.cpp demo_cuda.cpp demo_opencl.cpp)
target_link_libraries(demo PRIVATE cuda_driver opencl_headers ${OPENCL_LIBRARY})

add_executable(library_c library.c)
target_link_libraries(library_c PRIVATE wattline_library)
add_executable(library_cpp library.cpp)
target_link_libraries(library_cpp PRIVATE wattline_library Threads::Threads)
add_executable(telemetry_c telemetry.c)
target_link_libraries(telemetry_c PRIVATE wattline_library)
add_executable(telemetry_cpp telemetry.cpp)
target_link_libraries(telemetry_cpp PRIVATE wattline_library)
add_executable(serving_c serving.c)
target_link_libraries(serving_c PRIVATE wattline_library)
add_executable(serving_cpp serving.cpp)
target_link_libraries(serving_cpp PRIVATE wattline_library)
