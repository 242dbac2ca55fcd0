wattline_layer(hangs
  SOURCES chains.cpp exchange_log.cpp exchanges.cpp find_hangs.cpp group_log.cpp members.cpp
          patience.cpp progress_log.cpp stalled_events.cpp stalled_exchanges.cpp stalled_kernels.cpp
  USES model
  TESTS exchanges_test.cpp hangs_test.cpp)
