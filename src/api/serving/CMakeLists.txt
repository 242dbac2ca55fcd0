wattline_layer(api_serving
  SOURCES identity.cpp
  USES api)
target_compile_options(api_serving PRIVATE -fno-plt)
