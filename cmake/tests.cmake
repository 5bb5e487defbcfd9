# Unit tests sit beside their units, and the tests in tests/ drive the programs. scripts/test runs
# them all, after it has installed the toolkits that they compile with.

find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

# A folder beside bin/, so that these programs find libexec/ as the shipped ones do.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)

include(cmake/fake_cuda.cmake)

add_library(warpwatch_source_file STATIC tests/support/source_file.cc)
target_link_libraries(warpwatch_source_file PUBLIC warpwatch_base)
target_compile_definitions(warpwatch_source_file PRIVATE WARPWATCH_SOURCE="${PROJECT_SOURCE_DIR}")

# Test code is not optimised, which needs a precompiled header of its own.
add_library(warpwatch_test_support STATIC)
file(GLOB support CONFIGURE_DEPENDS tests/support/*.cc)
list(FILTER support EXCLUDE REGEX "(_main|/source_file)\\.cc$")
warpwatch_sources(warpwatch_test_support ${support})
target_link_libraries(warpwatch_test_support PUBLIC warpwatch_client warpwatch_server
                                                    warpwatch_source_file GTest::gmock)
target_compile_options(warpwatch_test_support PRIVATE -O0)
target_precompile_headers(warpwatch_test_support PRIVATE ${slow_headers} <gmock/gmock.h>)

add_executable(replay-worker tests/support/replay_worker_main.cc)
target_link_libraries(replay-worker PRIVATE warpwatch_worker warpwatch_source_file)
foreach(target replay-worker gpu-query)
  target_precompile_headers(${target} REUSE_FROM warpwatch_headers)
endforeach()

file(GLOB tests CONFIGURE_DEPENDS client/*/*_test.cc lib/*/*_test.cc server/*/*_test.cc
     worker/*/*_test.cc tests/*_test.cc)
add_executable(warpwatch-tests worker/tracer/recorder.cc)
warpwatch_sources(warpwatch-tests ${tests})
target_link_libraries(warpwatch-tests PRIVATE warpwatch_test_support warpwatch_worker
                                              GTest::gmock_main rapidcheck)
target_compile_options(warpwatch-tests PRIVATE -O0)
target_precompile_headers(warpwatch-tests REUSE_FROM warpwatch_test_support)
add_dependencies(warpwatch-tests programs replay-worker fake_cuda)
# Tests copy this database, which may now lack a migration.
add_custom_command(TARGET warpwatch-tests POST_BUILD
                   COMMAND rm -rf ${CMAKE_BINARY_DIR}/tests/database-template)
gtest_discover_tests(warpwatch-tests DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 1200)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${PROJECT_SOURCE_DIR}/cmake/test_costs.cmake)
