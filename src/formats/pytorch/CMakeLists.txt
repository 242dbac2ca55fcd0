wattline_layer(format_pytorch
  SOURCES event_parser.cpp event_stream.cpp groups.cpp json_text.cpp numbers.cpp properties.cpp reader.cpp
          sorter.cpp timeline.cpp
  USES model format_input
  PRIVATE format_encoding simdjson::simdjson nlohmann_json::nlohmann_json Threads::Threads
  TESTS groups_test.cpp numbers_test.cpp reader_test.cpp sorter_test.cpp
  TEST_USES analysis)
