# The page's policy allows only the script with this digest, which it wants in base64.
function(digest_in_base64 text result)
  set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  foreach(at RANGE 42)
    math(EXPR first "${at} * 3 / 2")
    string(SUBSTRING "${hex}0" ${first} 2 pair)
    math(EXPR value "(0x${pair} >> (2 - ${at} % 2 * 2)) & 63")
    string(SUBSTRING ${digits} ${value} 1 digit)
    string(APPEND encoded ${digit})
  endforeach()
  set(${result} "${encoded}=" PARENT_SCOPE)
endfunction()

file(READ assets/page.css style)
set(script "'use strict';\n")
foreach(name IN ITEMS common tables charts heat theme perfetto)
  file(READ assets/${name}.js part)
  string(APPEND script "${part}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS assets/${name}.js)
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS assets/page.css)
digest_in_base64("${script}" script_digest)
configure_file(assets.cpp.in assets.cpp @ONLY)

wattline_layer(format_html COLD
  SOURCES charts.cpp devices.cpp inputs.cpp job.cpp kernels.cpp markup.cpp overview.cpp page.cpp
          serving.cpp sheet.cpp work.cpp ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp
  USES model
  PRIVATE format_encoding format_text fmt_once)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/assets.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
