wattline_layer(api_devices
  SOURCES choice.cpp cuda_contexts.cpp device_monitor.cpp energy_monitor.cpp errands.cpp
          monitors.cpp readings.cpp tally.cpp windows.cpp
  USES api sensors health
  PRIVATE nvidia_headers ${CMAKE_DL_LIBS}
  TESTS choice_test.cpp monitors_test.cpp tally_test.cpp)
