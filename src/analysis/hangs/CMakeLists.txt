wattline_layer(hangs
  SOURCES chains.cpp find_hangs.cpp group_log.cpp members.cpp progress_log.cpp stalled_events.cpp
          stalled_kernels.cpp
  USES model
  TESTS hangs_test.cpp)
