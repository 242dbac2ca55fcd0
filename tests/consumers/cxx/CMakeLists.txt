cmake_minimum_required(VERSION 3.16)
project(consumer CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(wattline ${WANTED} REQUIRED)

add_executable(measured main.cpp)
target_link_libraries(measured PRIVATE wattline::wattline)

add_executable(compiled_out main.cpp)
target_link_libraries(compiled_out PRIVATE wattline::disabled)
