cmake_minimum_required(VERSION 3.16)
project(consumer C)
set(CMAKE_C_STANDARD 99)

find_package(wattline ${WANTED} REQUIRED)

add_executable(measured main.c)
target_link_libraries(measured PRIVATE wattline::wattline)

add_executable(compiled_out main.c)
target_link_libraries(compiled_out PRIVATE wattline::disabled)
