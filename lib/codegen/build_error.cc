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
    R"(: undefined reference to |\bld(?:\.\w+)?: cannot (?:find|open) )",
    R"(LLVM ERROR: )",
    // NVIDIA's tools: "nvlink error   : …" and "ptxas k.ptx, line 7; error   : …".
    R"((?:nvcc|ptxas|nvlink|fatbinary)[\s:]+(?:error|fatal)\s*:)",
    R"(, line \d+; (?:error|fatal)\s*:)",
    // The driver's linker, which names no tool.
    R"(^error\s+:)",
    // Make, which prints no stars for an error that it ignores, and SCons.
    R"((?:make|scons)(?:\[\d+\])?: \*\*\* )",
    // Ninja, CMake, MSBuild and Bazel.
    R"(ninja: (?:build stopped|error:)|FAILED: (?:\[code=\d+\] |\S+\.(?:o|obj|cubin|fatbin|ptx)\b))",
    R"(CMake Error\b)",
    R"(error (?:MSB|LNK)\d+|Build FAILED\.)",
    R"(Build did NOT complete successfully)",
    // Setuptools, pip and Cargo.
    R"(error: command '[^']+' failed|error: subprocess-exited-with-error|Failed building wheel)",
    R"(error: (?:failed to run custom build command|could not compile))",
};

}  // namespace

bool IsBuildError(std::string_view line) {
  static const RE2 kPattern(fmt::to_string(fmt::join(kBuildErrors, "|")));
  return RE2::PartialMatch({line.data(), line.size()}, kPattern);
}

bool IsProcessFailure(std::string_view line) {
  static const RE2 kPattern(
      // The shell.
      R"((?:^|\d )\s*(?:Killed|Segmentation fault|Aborted)(?: \(core dumped\))?(?:\s*$|\s\s)|)"
      // GitHub Actions, GitLab CI and Docker.
      R"(Process completed with exit code [1-9]|ERROR: (?:Job failed|failed to (?:solve|build)):)");
  return RE2::PartialMatch({line.data(), line.size()}, kPattern);
}

}  // namespace warpwatch
