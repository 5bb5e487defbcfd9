#include "lib/codegen/build_error.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

namespace warpwatch {
namespace {

// The word "error" alone is not enough, because warnings quote source lines, and file names and
// flags contain it too.
constexpr const char* kBuildErrors[] = {
    // nvcc's front end and MSVC: "k.cu(12): error: …" and "k.cc(12,3): error C2065: …".
    R"(\(\d+(?:,\d+)?\) ?: (?:catastrophic |fatal |internal )?error\b)",
    R"(\d errors? detected in the compilation)",
    // GCC and Clang: "k.cc:12:3: error: …" and "collect2: error: ld returned 1 exit status".
    R"(:\d+: (?:fatal |internal compiler )?error:)",
    R"((?:\bcc1\w*|\bcollect2|\bgcc|[cg]\+\+|\bclang|\bld|\blld|<command-line>)(?:-\d+)?: (?:fatal )?error:)",
    R"(: undefined reference to )",
    // NVIDIA's tools: "nvlink error   : …" and "ptxas k.ptx, line 7; error   : …".
    R"((?:nvcc|ptxas|nvlink|fatbinary)[\s:]+(?:error|fatal)\s*:)",
    R"(, line \d+; (?:error|fatal)\s*:)",
    // The driver's linker, which names no tool.
    R"(^error\s+:)",
    // Make, which prints no stars for an error that it ignores.
    R"(make(?:\[\d+\])?: \*\*\* )",
    // Ninja, CMake, MSBuild and Bazel.
    R"(ninja: (?:build stopped|error:)|FAILED: \S+\.o(?:bj)?\b)",
    R"(CMake Error\b)",
    R"(error (?:MSB|LNK)\d+|Build FAILED\.)",
    R"(Build did NOT complete successfully)",
};

}  // namespace

bool IsBuildError(std::string_view line) {
  static const RE2 kPattern(fmt::to_string(fmt::join(kBuildErrors, "|")));
  return RE2::PartialMatch({line.data(), line.size()}, kPattern);
}

}  // namespace warpwatch
