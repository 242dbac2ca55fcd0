wattline_layer(format_columns
  SOURCES batch.cpp origins.cpp record_stream.cpp
  USES model
  PRIVATE format_encoding format_json)
