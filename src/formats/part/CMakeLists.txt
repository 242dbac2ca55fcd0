wattline_layer(format_part COLD SOURCES part.cpp USES model PRIVATE format_state)
target_include_directories(format_part SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(format_part PRIVATE WATTLINE_VERSION="${PROJECT_VERSION}")
