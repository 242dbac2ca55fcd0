wattline_layer(format_input
  SOURCES input_file.cpp source_gate.cpp temporary_file.cpp
  USES model
  PRIVATE ${DEFLATE_LIBRARY} ZLIB::ZLIB)
