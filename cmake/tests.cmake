# Unit tests sit beside their units; those in tests/ drive the programs. scripts/test runs them,
# after it has put the toolkits that they compile with in build/tests/home.

find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

# A folder beside bin/, so that these programs find libexec/ as the shipped ones do.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)

add_executable(replay-worker tests/support/replay_worker_main.cc)
target_link_libraries(replay-worker PRIVATE warpwatch_worker)

file(GLOB tests CONFIGURE_DEPENDS client/*/*_test.cc lib/*/*_test.cc server/*/*_test.cc
     worker/*/*_test.cc tests/*_test.cc tests/support/*.cc)
list(FILTER tests EXCLUDE REGEX "(_main|/rig)\\.cc$")
add_library(warpwatch_rig STATIC tests/support/rig.cc)
target_link_libraries(warpwatch_rig PUBLIC warpwatch_client warpwatch_server GTest::gmock)
add_executable(warpwatch-tests ${tests} worker/tracer/recorder.cc)
target_link_libraries(warpwatch-tests PRIVATE warpwatch_rig warpwatch_worker GTest::gmock_main rapidcheck)
target_compile_options(warpwatch-tests PRIVATE -O0)
target_precompile_headers(warpwatch-tests PRIVATE ${slow_headers} <gmock/gmock.h>)
add_dependencies(warpwatch-tests programs replay-worker)
gtest_discover_tests(warpwatch-tests DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 1200)

foreach(target replay-worker warpwatch-tests)
  target_compile_definitions(${target} PRIVATE WARPWATCH_SOURCE="${PROJECT_SOURCE_DIR}")
endforeach()
