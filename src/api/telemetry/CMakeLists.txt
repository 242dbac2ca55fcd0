wattline_layer(api_telemetry
  SOURCES telemetry.cpp
  USES api)
