wattline_layer(format_screen COLD
  SOURCES columns.cpp counts.cpp devices.cpp events.cpp history.cpp job_heading.cpp jobs.cpp
          line.cpp requests.cpp screen.cpp view.cpp work.cpp
  USES model format_encoding
  PRIVATE format_text fmt_once
  TESTS screen_test.cpp)
