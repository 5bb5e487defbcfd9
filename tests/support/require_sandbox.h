// For tests that need bubblewrap, which some machines and containers cannot run.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "lib/files/locations.h"

// `problem` says why the sandbox is unavailable, and is empty if the sandbox works. If there is a
// problem the test is skipped, unless WARPWATCH_REQUIRE_SANDBOX is set: then the test fails, so
// that CI cannot pass without running it.
#define REQUIRE_SANDBOX(problem)                                                   \
  do {                                                                             \
    const std::string& sandbox_problem = (problem);                                \
    if (sandbox_problem.empty()) break;                                            \
    if (::warpwatch::EnvironmentVariable("WARPWATCH_REQUIRE_SANDBOX").empty())     \
      GTEST_SKIP() << sandbox_problem;                                             \
    FAIL() << "WARPWATCH_REQUIRE_SANDBOX is set, but the sandbox is unavailable: " \
           << sandbox_problem;                                                     \
  } while (false)
