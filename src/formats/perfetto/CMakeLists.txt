# The writer is a layer of its own, so that what records need not link zlib.
wattline_layer(format_perfetto
  SOURCES canvas.cpp chunk.cpp collective_writer.cpp coverage_drawing.cpp descriptors.cpp
          measures.cpp metadata.cpp properties.cpp serving_drawing.cpp serving_packets.cpp
          writer.cpp writer_cuts.cpp
  USES model
  PRIVATE format_state ${DEFLATE_LIBRARY})
wattline_layer(format_perfetto_reader
  SOURCES carried_reader.cpp event_reader.cpp packet_stream.cpp reader.cpp sequence.cpp
          serving_reader.cpp skim.cpp track_reader.cpp
  USES format_perfetto format_input
  PRIVATE format_state ${DEFLATE_LIBRARY} ZLIB::ZLIB
  TESTS dimensions_test.cpp faulty_records_test.cpp round_trip_test.cpp serving_test.cpp
  TEST_USES analysis)
target_include_directories(format_perfetto SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(format_perfetto PRIVATE WATTLINE_VERSION="${PROJECT_VERSION}")
