# The fuzzers share the AddressSanitizer build with the tests. Only the layers that they reach are
# optimised and report their coverage. No fuzzer reads a sensor, and they spend too little of their
# time in the collector, the text and the steps after the last source to repay optimising those.
function(wattline_instrument target)
  get_target_property(type ${target} TYPE)
  if(NOT type MATCHES "STATIC_LIBRARY|EXECUTABLE" OR target STREQUAL sensors)
    return()
  endif()
  target_compile_options(${target} PRIVATE
                         -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp,indirect-calls)
  if(NOT target MATCHES "^(collector|fmt_once|format_text|format_state|hangs|ranks|trends)$")
    target_compile_options(${target} PRIVATE -O1)
    set_target_properties(${target} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
    # Checks on each pointer take a quarter of the time to optimise. They add little to
    # AddressSanitizer's, except in the layer that casts raw memory.
    if(NOT target STREQUAL channel)
      target_compile_options(${target} PRIVATE -fno-sanitize=alignment,null,object-size,vptr)
    endif()
  endif()
  get_target_property(libraries ${target} LINK_LIBRARIES)
  foreach(library IN LISTS libraries)
    if(TARGET ${library})
      wattline_instrument(${library})
    endif()
  endforeach()
endfunction()

add_custom_target(fuzzers)
function(wattline_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN} analysis format_perfetto_reader format_text)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  wattline_instrument(${name}_fuzzer)
  add_dependencies(fuzzers ${name}_fuzzer)
endfunction()

wattline_fuzzer(channel collector)
wattline_fuzzer(meter format_meter)
wattline_fuzzer(perfetto)
wattline_fuzzer(pytorch format_pytorch)
