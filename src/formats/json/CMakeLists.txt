wattline_layer(format_json COLD
  SOURCES energy.cpp hangs.cpp job.cpp kernels.cpp last_moments.cpp metrics.cpp node.cpp report.cpp
          sensors.cpp serving.cpp
  USES model nlohmann_json::nlohmann_json)
