wattline_layer(format_meter
  SOURCES cells.cpp columns.cpp devices.cpp energy.cpp interleaving.cpp last_cell.cpp lines.cpp local_time.cpp
          messages.cpp numbers.cpp reader.cpp row_times.cpp rows.cpp table.cpp timestamps.cpp
  USES model format_input
  PRIVATE format_encoding fmt_once
  TESTS devices_test.cpp energy_test.cpp reader_test.cpp times_test.cpp
  TEST_USES fmt_once)
