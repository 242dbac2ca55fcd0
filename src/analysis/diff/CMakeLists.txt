wattline_layer(diff
  SOURCES caveats.cpp compare.cpp gate.cpp noise.cpp runs.cpp shifts.cpp strays.cpp
  USES model
  TESTS compare_test.cpp
  TEST_USES analysis)
