wattline_layer(format_encoding SOURCES encoding.cpp TESTS encoding_test.cpp)
