# What `cmake --install` copies. No installed file names its prefix, so the whole can be moved. In a
# wheel, the prefix is the Python package's folder.
include(CMakePackageConfigHelpers)

add_library(wattline_disabled INTERFACE)
target_compile_definitions(wattline_disabled INTERFACE WATTLINE_DISABLE)
set_target_properties(wattline_disabled PROPERTIES EXPORT_NAME disabled)
set_target_properties(wattline_library PROPERTIES
  EXPORT_NAME wattline
  INTERFACE_LINK_LIBRARIES $<BUILD_INTERFACE:public_headers>)

# The library has one name and no version in it: its interface only ever grows, and a wheel can hold
# no links.
install(TARGETS wattline)
install(TARGETS wattline_library wattline_disabled EXPORT wattline
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/wattline TYPE INCLUDE)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wattline)
# In a file of their own, or the pattern that finds their parts would find the version file too.
install(EXPORT wattline NAMESPACE wattline:: FILE wattline-targets.cmake
        DESTINATION ${config_folder})
write_basic_package_version_file(wattline-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/wattline-config.cmake ${PROJECT_BINARY_DIR}/wattline-config-version.cmake
        DESTINATION ${config_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/wattline.pc.in wattline.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/wattline.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(SKBUILD)
  install(TARGETS wattline_python DESTINATION .)
  install(TARGETS wattline_shim DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  # What `run` puts on PYTHONPATH. A wheel has it in the package.
  install(DIRECTORY python/wattline/_site DESTINATION ${CMAKE_INSTALL_LIBDIR}/wattline
          PATTERN __pycache__ EXCLUDE)
endif()

include(cmake/Notices.cmake)
