wattline_layer(api_devices
  SOURCES devices.cpp
  USES api)
