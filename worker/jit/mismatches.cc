#include "worker/jit/mismatches.h"

#include <re2/re2.h>

#include "lib/text/version.h"
#include "lib/toolkit/libraries.h"
#include "worker/build/failures.h"

namespace warpwatch {

std::string WhyNvrtcIsNotReplaced(const Trace& trace, const Toolkits& toolkits) {
  const v1::Toolkit& toolkit = toolkits.libraries;
  for (const std::string& library : trace.libraries) {
    int major = 0;
    if (!RE2::FullMatch(library, R"(libnvrtc\.so\.(\d+)[.\d]*)", &major)) continue;
    if (major != MajorVersion(toolkit.version())) {
      return fmt::format(
          "the program loads NVRTC {}, which only a toolkit of that major version can "
          "replace",
          major);
    }
    if (std::ranges::count(toolkit.libraries(), "nvrtc", &v1::Library::name) == 0)
      return MissingLibraryMessage(toolkit.version(), "nvrtc");
  }
  return "";
}

std::string WhyToolkitIsUnusable(const std::string& output, const Trace& trace,
                                 const Toolkits& toolkits, const std::string& arch) {
  const std::string text = ValidText(output);
  const auto has = [&](const std::string& pattern) { return RE2::PartialMatch(text, pattern); };
  const std::string& version = toolkits.own.version();
  if (has(R"(The detected CUDA version \(.*\) mismatches)") ||
      has(fmt::format(R"(libcudart\.so\.{}: cannot open shared object)", MajorVersion(version)))) {
    return fmt::format("its framework was built for another major version of CUDA than {}",
                       version);
  }
  if (has("(greater than the maximum|less than the minimum) required version by CUDA"))
    return fmt::format("PyTorch refuses the host compiler with toolkit {}", version);
  if (has("is not defined for option 'gpu-name'"))
    return fmt::format("ptxas {} does not know this GPU", toolkits.ptxas.ptxas_version());
  // The program's own NVRTC may have been given the toolkit's headers.
  if (has("NVRTC_ERROR_COMPILATION")) return WhyNvrtcIsNotReplaced(trace, toolkits);
  return WhyInputIsUnsupported(text, toolkits.own, arch);
}

std::string OutdatedLibraryIn(const std::string& output) {
  static const LazyRE2 kMissing = {
      R"(undefined symbol: _*(nvrtc|nvJitLink)|lib(nvrtc|nvJitLink)\.so\S* version \S+ not found)"};
  std::string by_symbol;
  std::string by_version;
  RE2::PartialMatch(ValidText(output), *kMissing, &by_symbol, &by_version);
  return by_symbol + by_version;
}

}  // namespace warpwatch
