wattline_layer(format_csv COLD SOURCES report.cpp USES model PRIVATE format_json format_encoding)
