wattline_layer(format_diff COLD
  SOURCES data.cpp markdown.cpp plain.cpp wording.cpp
  USES model
  PRIVATE format_csv format_json format_text fmt_once)
