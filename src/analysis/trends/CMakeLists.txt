wattline_layer(trends
  SOURCES busy.cpp keeper.cpp power.cpp readings.cpp series.cpp
  USES model energy
  TESTS trends_test.cpp
  TEST_USES analysis)
