# How every target of the project is declared.

add_library(warpwatch_base INTERFACE)
target_include_directories(warpwatch_base INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(warpwatch_base INTERFACE -pthread -Wall -Wextra -Wno-missing-field-initializers
                                                $<$<BOOL:${WARPWATCH_WERROR}>:-Werror>)

target_link_options(warpwatch_base INTERFACE LINKER:--as-needed)

# Most files need these headers, and parsing them is most of each file's compile time.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(warpwatch_headers OBJECT ${CMAKE_BINARY_DIR}/empty.cc)
target_link_libraries(warpwatch_headers PUBLIC warpwatch_base warpwatch_proto absl::statusor
                                               fmt::fmt Threads::Threads)
set(slow_headers
  <algorithm> <filesystem> <functional> <map> <memory> <mutex> <optional> <set> <stop_token>
  <string> <thread> <vector> <absl/status/statusor.h> <absl/time/time.h> <fmt/format.h>
  <fmt/ranges.h> <re2/re2.h> ${message_headers})
target_precompile_headers(warpwatch_headers PRIVATE ${slow_headers})

# warpwatch_library(NAME FOLDER... [LINKS LIBRARY...]): the folders' sources, less tests and mains.
function(warpwatch_library name)
  cmake_parse_arguments(arg "" "" LINKS ${ARGN})
  list(TRANSFORM arg_UNPARSED_ARGUMENTS APPEND /*.cc)
  file(GLOB sources CONFIGURE_DEPENDS ${arg_UNPARSED_ARGUMENTS})
  list(FILTER sources EXCLUDE REGEX "(_test|[_/]main)\\.cc$")
  add_library(${name} STATIC)
  warpwatch_sources(${name} ${sources})
  target_link_libraries(${name} PUBLIC warpwatch_headers ${arg_LINKS})
  target_precompile_headers(${name} REUSE_FROM warpwatch_headers)
endfunction()

# All that is shipped.
add_custom_target(programs)

# warpwatch_program(NAME FOLDER SOURCE... [LINKS LIBRARY...]): FOLDER is its place in the build
# folder and in an installation.
function(warpwatch_program name folder)
  cmake_parse_arguments(arg "" "" LINKS ${ARGN})
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE warpwatch_base ${arg_LINKS})
  if(arg_LINKS MATCHES warpwatch_)
    target_precompile_headers(${name} REUSE_FROM warpwatch_headers)
  endif()
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/${folder})
  install(TARGETS ${name} DESTINATION ${folder})
  add_dependencies(programs ${name})
endfunction()
