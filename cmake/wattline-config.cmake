# Defines wattline::wattline, the library, and wattline::disabled, which compiles every call out.
include("${CMAKE_CURRENT_LIST_DIR}/wattline-targets.cmake")
