wattline_layer(api
  SOURCES base.cpp boundary.cpp collectives.cpp exposition.cpp hosted_collector.cpp kernels.cpp
          metrics.cpp recorder.cpp recording.cpp spans.cpp tracks.cpp
  USES probe public_headers
  PRIVATE collector format_prometheus format_text fmt_once)
target_compile_definitions(api PRIVATE WATTLINE_VERSION="${PROJECT_VERSION}")
target_compile_options(api PRIVATE -fno-plt)

# The library that programs link and that `wattline run` injects. It carries its own C++ runtime,
# exports only its entry points, and stays loaded because its threads and callbacks outlive a
# dlclose. The probe comes first, so that a fork takes its lock last.
add_library(wattline_library SHARED $<TARGET_OBJECTS:probe> $<TARGET_OBJECTS:api>
                                    $<TARGET_OBJECTS:api_devices> $<TARGET_OBJECTS:api_serving>
                                    $<TARGET_OBJECTS:api_telemetry>)
set_target_properties(wattline_library PROPERTIES
  OUTPUT_NAME wattline
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(wattline_library PUBLIC public_headers
                                       PRIVATE api api_devices api_serving api_telemetry)
target_link_options(wattline_library PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:-z,now
  LINKER:-Bsymbolic-functions)
if(NOT WATTLINE_SANITIZE)
  target_link_options(wattline_library PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs)
endif()

add_subdirectory(devices)
add_subdirectory(serving)
add_subdirectory(telemetry)
