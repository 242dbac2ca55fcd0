wattline_layer(api_serving
  SOURCES accounts.cpp engine.cpp engines.cpp identity.cpp instruments.cpp instruments_api.cpp
          instruments_derived.cpp readings.cpp request_table.cpp serving.cpp speculation.cpp
          step_parts.cpp steps.cpp
  USES api
  TESTS readings_test.cpp)
target_compile_options(api_serving PRIVATE -fno-plt)
