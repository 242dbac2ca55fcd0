# Everything comes from the system or from header packages on PyPI; CMake downloads nothing.
find_package(Threads REQUIRED)
find_package(CLI11 QUIET)
find_package(Eigen3 QUIET NO_MODULE)
find_package(fmt QUIET)
find_package(nlohmann_json QUIET)
find_package(simdjson QUIET)
find_package(ZLIB QUIET)
find_package(OpenCLHeaders QUIET)
find_package(OpenSSL QUIET)
set(CURSES_NEED_NCURSES ON)
set(CURSES_NEED_WIDE ON)
find_package(Curses QUIET)
# Its classes change with the options that it was built with, which only its .pc file gives.
find_package(PkgConfig QUIET)
pkg_check_modules(HTTPLIB QUIET IMPORTED_TARGET cpp-httplib)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
find_library(DEFLATE_LIBRARY libdeflate.a)
# Only its demangler is linked, whose licence allows linking into any program.
find_library(IBERTY_LIBRARY libiberty.a)

set(found CLI11_FOUND Eigen3_FOUND fmt_FOUND nlohmann_json_FOUND simdjson_FOUND ZLIB_FOUND
          OpenCLHeaders_FOUND PROTOZERO_INCLUDE_DIR DEFLATE_LIBRARY IBERTY_LIBRARY
          HTTPLIB_FOUND OPENSSL_FOUND CURSES_FOUND)
set(debian_libraries libcli11-dev libeigen3-dev libfmt-dev nlohmann-json3-dev libsimdjson-dev
                     zlib1g-dev opencl-c-headers libprotozero-dev libdeflate-dev libiberty-dev
                     libcpp-httplib-dev libssl-dev libncurses-dev)
set(missing "")
if(NOT PKG_CONFIG_FOUND)
  set(missing " pkgconf")
endif()
foreach(variable library IN ZIP_LISTS found debian_libraries)
  if(NOT ${variable})
    string(APPEND missing " ${library}")
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR "wattline cannot be built without some libraries. On Debian 12:\n"
                      "  sudo apt-get install${missing}")
endif()

# pip puts a build's requirements in a new folder each time. Reached through a link, they have one
# path in every build, so ccache can reuse what another build compiled.
function(wattline_link_into_build folder name)
  file(CREATE_LINK ${folder} ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
endfunction()

find_path(NVIDIA_INCLUDE_DIR cupti_activity.h
          HINTS ${PROJECT_SOURCE_DIR}/.cache/nvidia PATH_SUFFIXES nvidia/cu13/include
          DOC "The folder with the CUDA 13, CUPTI, NVML and NVTX headers")
if(NOT NVIDIA_INCLUDE_DIR)
  message(FATAL_ERROR "wattline cannot be built without NVIDIA's headers. This fetches them:\n"
                      "  pip install --no-deps --target .cache/nvidia -r requirements/nvidia.txt")
endif()
wattline_link_into_build(${NVIDIA_INCLUDE_DIR} nvidia)
add_library(nvidia_headers INTERFACE)
target_include_directories(nvidia_headers SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/nvidia)

add_library(fmt_once STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt_once.cpp)
target_link_libraries(fmt_once PRIVATE fmt::fmt-header-only)
target_include_directories(fmt_once SYSTEM INTERFACE
                           $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)

add_library(opencl_headers INTERFACE)
target_link_libraries(opencl_headers INTERFACE OpenCL::Headers)
target_compile_definitions(opencl_headers INTERFACE CL_TARGET_OPENCL_VERSION=300
                                                    CL_USE_DEPRECATED_OPENCL_1_2_APIS)

if(WATTLINE_PYTHON)
  if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
    set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  endif()
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED HINTS ${PROJECT_SOURCE_DIR}/.cache/nanobind/nanobind/cmake)
  cmake_path(GET nanobind_DIR PARENT_PATH nanobind_folder)
  wattline_link_into_build(${nanobind_folder} nanobind)
  set(NB_DIR ${PROJECT_BINARY_DIR}/nanobind)
endif()

if(WATTLINE_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
endif()
