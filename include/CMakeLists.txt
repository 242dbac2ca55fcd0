add_library(public_headers INTERFACE)
target_include_directories(public_headers INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
