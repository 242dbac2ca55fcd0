set(package ${PROJECT_BINARY_DIR}/python/wattline)

nanobind_add_module(wattline_python NB_DOMAIN wattline NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS
  native/base.cpp native/kernels.cpp native/metrics.cpp native/span.cpp native/timeline.cpp
  native/convert.cpp native/devices.cpp native/module.cpp native/telemetry.cpp
  native/mappings.cpp native/engine.cpp native/engine_instruments.cpp native/requests.cpp
  native/steps.cpp)
target_link_libraries(wattline_python PRIVATE wattline_library)
# The process may hold an older libstdc++ already, as in a conda environment.
target_link_options(wattline_python PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
target_compile_options(wattline_python PRIVATE -fno-plt
  $<$<BOOL:${NB_HAS_MTLS_GNU2}>:-mtls-dialect=gnu2>)
set_target_properties(wattline_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN/lib
  BUILD_WITH_INSTALL_RPATH ON)
add_dependencies(wattline_python wattline)
# nanobind's own code is not ours to lint.
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Links make build/python/wattline the package that a wheel holds.
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS wattline/*.py wattline/*.pyi wattline/py.typed wattline/_site)
foreach(target IN LISTS sources ITEMS ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib
                                      ${PROJECT_SOURCE_DIR}/include)
  cmake_path(GET target FILENAME name)
  file(CREATE_LINK ${target} ${package}/${name} SYMBOLIC)
endforeach()
