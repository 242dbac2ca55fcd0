# Compiler settings that every target shares.
if(NOT CMAKE_BUILD_TYPE AND NOT WATTLINE_SANITIZE)
  set(CMAKE_BUILD_TYPE Release)
endif()
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Most of a file's time to compile or lint goes into the standard headers, so each target is built
# as one file. A name that is private to a file must therefore be unique in its namespace.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(CCACHE ccache)
if(WATTLINE_SANITIZE)
  # Clang takes a sixth less time on huge pages. ccache cannot share precompiled headers.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000)
elseif(CCACHE)
  # These settings let another checkout, or a wheel's build, reuse the compiled objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=true ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
# Clang warns of a deprecated call inside libstdc++ 12's own stable_sort. GCC still warns of ours.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
add_link_options(LINKER:--gc-sections)

# These builds need clang. Optimising them costs more time to compile than it saves to run, except
# in what tests/fuzz picks out.
if(WATTLINE_SANITIZE)
  add_compile_options(-fsanitize=${WATTLINE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1)
  # A program in C needs the C++ part of the runtime too, for the library that it loads.
  add_link_options(-fsanitize=${WATTLINE_SANITIZE} -fsanitize-link-c++-runtime -lstdc++
                   -fuse-ld=lld)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
