wattline_layer(editing
  SOURCES excerpt.cpp retiming.cpp
  USES model
  TESTS retiming_test.cpp
  TEST_USES analysis format_json format_perfetto_reader)
if(WATTLINE_TESTS)
  target_compile_definitions(editing_test PRIVATE RECORDINGS="${PROJECT_SOURCE_DIR}/tests/recordings")
endif()
