wattline_layer(cli
  SOURCES child.cpp companion.cpp console.cpp copies.cpp descriptors.cpp doctor.cpp injection.cpp inputs.cpp
          merge.cpp merge_plan.cpp meter_input.cpp report.cpp run.cpp self_test.cpp
          sensors.cpp signal_witness.cpp signals.cpp terminal.cpp
          jobs.cpp level.cpp recover.cpp snapshot.cpp
          exports.cpp serve.cpp state_queue.cpp
          cores.cpp reading.cpp summarize.cpp
          frames.cpp parts.cpp records.cpp steps.cpp
          diff.cpp display.cpp top.cpp
  USES collector editing format_perfetto_reader format_pytorch format_meter format_text format_json
       diff format_diff format_csv format_html format_screen health sensors export_otlp export_prometheus
       format_columns format_part
  PRIVATE fmt_once opencl_headers ${CURSES_LIBRARIES} ${CMAKE_DL_LIBS}
  TESTS arguments_test.cpp)
# Its header takes names such as `erase`, `timeout` and `OK`.
set_source_files_properties(display.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(cli PRIVATE WATTLINE_BIN_TO_LIB="${bin_to_lib}")

add_executable(wattline main.cpp arguments/files.cpp arguments/jobs.cpp arguments/machine.cpp
                        arguments/diff.cpp arguments/run.cpp)
set_target_properties(wattline PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(wattline PRIVATE cli CLI11::CLI11)
target_compile_definitions(wattline PRIVATE WATTLINE_VERSION="${PROJECT_VERSION}")
# It only parses arguments.
target_compile_options(wattline PRIVATE $<$<CONFIG:Release>:-O1>)
add_dependencies(wattline wattline_library)

# The hook for Python lies where `cmake --install` puts it.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/wattline)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/wattline/_site
     ${PROJECT_BINARY_DIR}/lib/wattline/_site SYMBOLIC)
