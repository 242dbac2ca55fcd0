add_executable(wattline_shim shim.c)
set_target_properties(wattline_shim PROPERTIES OUTPUT_NAME wattline)
target_compile_definitions(wattline_shim PRIVATE
  PYTHON="python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}")
