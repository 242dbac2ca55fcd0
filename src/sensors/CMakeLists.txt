wattline_layer(sensors
  SOURCES board.cpp driver_gate.cpp files.cpp host.cpp hwmon.cpp hwmon_gpu.cpp meter.cpp nvml.cpp
          nvml_fast.cpp nvml_faults.cpp nvml_library.cpp nvml_links.cpp nvml_occupants.cpp
          nvml_slow.cpp processes.cpp rapl.cpp sampler.cpp sensor.cpp sysfs_device.cpp thermal.cpp
  USES model
  PRIVATE nvidia_headers Threads::Threads ${CMAKE_DL_LIBS}
  TESTS board_test.cpp host_test.cpp meter_test.cpp processes_test.cpp sampler_test.cpp)
