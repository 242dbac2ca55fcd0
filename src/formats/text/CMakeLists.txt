wattline_layer(format_text COLD
  SOURCES bill.cpp condition.cpp cost.cpp energy.cpp engines.cpp findings.cpp hangs.cpp heading.cpp
          instruments.cpp job.cpp labels.cpp last_moments.cpp layout.cpp report.cpp requests.cpp
          sensors.cpp short_name.cpp tables.cpp units.cpp
  USES model format_encoding
  PRIVATE fmt_once
  TESTS text_test.cpp)
