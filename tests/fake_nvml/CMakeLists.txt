# A libnvidia-ml that answers from a scenario file. The old one lacks the newer functions.
fake_library(fake_nvml nvidia-ml 1 current nvml.cpp)
fake_library(fake_nvml_old nvidia-ml 1 old nvml.cpp)
target_compile_definitions(fake_nvml_old PRIVATE FAKE_NVML_IS_OLD)
fake_library(fake_nvml_stub nvidia-ml 1 stub stub.cpp)

add_executable(sensor_watch watch.cpp)
target_link_libraries(sensor_watch PRIVATE sensors health format_json)

add_executable(device_scenarios ../programs/device_scenarios.cpp)
set_target_properties(device_scenarios PROPERTIES CXX_STANDARD 17)
target_compile_options(device_scenarios PRIVATE -O0)
target_link_libraries(device_scenarios PRIVATE wattline_library ${CMAKE_DL_LIBS})
