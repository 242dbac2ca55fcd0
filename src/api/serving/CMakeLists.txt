wattline_layer(api_serving
  SOURCES identity.cpp instruments.cpp speculation.cpp
  USES api)
target_compile_options(api_serving PRIVATE -fno-plt)
