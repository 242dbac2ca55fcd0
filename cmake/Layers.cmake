# Makes the current folder of src/ a static library that sees the headers of the layers it USES
# and no others. Each layer's include path is a folder holding one link to that layer, so an
# include that breaks the layering does not compile. A COLD layer has no loop over records,
# so it is optimised less and builds sooner.
function(wattline_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COLD" "" "SOURCES;USES;PRIVATE;TESTS;TEST_USES")
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  set(root ${PROJECT_BINARY_DIR}/layers/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)

  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC ${root})
  target_link_libraries(${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  wattline_use_precompiled(${name} layer_headers)

  if(arg_COLD)
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()

  if(WATTLINE_TESTS AND arg_TESTS)
    add_executable(${name}_test ${arg_TESTS})
    target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(${name}_test PRIVATE ${name} ${arg_TEST_USES} GTest::gtest_main
                                               rapidcheck)
    wattline_use_precompiled(${name}_test test_headers)
    # Optimising tests costs more time to compile than it saves to run.
    target_compile_options(${name}_test PRIVATE -O0)
    add_test(NAME ${name} COMMAND ${name}_test)
    set(cases "seed=1")
    if(WATTLINE_SANITIZE)
      string(APPEND cases " max_success=40")
    endif()
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=${cases}" TIMEOUT 300)
    if(name IN_LIST WATTLINE_TESTS_LEFT_OUT)
      set_target_properties(${name}_test PROPERTIES EXCLUDE_FROM_ALL ON)
      set_tests_properties(${name} PROPERTIES DISABLED ON)
    endif()
  endif()
endfunction()
