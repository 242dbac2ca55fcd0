wattline_layer(export_metrics
  SOURCES devices.cpp jobs.cpp labels.cpp ledger.cpp own_families.cpp registry.cpp
  USES model
  PRIVATE format_encoding format_prometheus format_text fmt_once
  TESTS registry_test.cpp)
