#include "lib/toolkit/libraries.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "lib/text/version.h"

namespace warpwatch {

std::span<const CudaLibrary> CudaLibraries() {
  static const std::vector<CudaLibrary> kLibraries = {
      {"cublas", R"(cublas(_v2|_api|Xt)?\.h)", {"libcublas-dev"}, {"libcublas"}},
      {"cublasLt", R"(cublasLt\.h)", {"libcublas-dev"}, {"libcublas"}},
      {"cuda", R"(cuda\.h)", {"cuda-driver-dev"}, {}},
      {"cufft", R"(cufft(Xt)?\.h)", {"libcufft-dev"}, {"libcufft"}},
      {"cufile", R"(cufile\.h)", {"libcufile-dev"}, {"libcufile"}},
      {"curand", R"(curand\w*\.h)", {"libcurand-dev"}, {"libcurand"}},
      {"cusolver",
       R"(cusolver(Dn|Sp|Rf|_common)\.h)",
       {"libcusolver-dev", "libcublas-dev", "libcusparse-dev"},
       {"libcusolver", "libcublas", "libcusparse", "libnvjitlink"}},
      {"cusparse", R"(cusparse(_v2)?\.h)", {"libcusparse-dev"}, {"libcusparse", "libnvjitlink"}},
      {"npp",
       R"(npp(core|defs|[is](_\w+)?)?\.h)",
       {"libnpp-dev"},
       {"libnpp"},
       {"nppial", "nppicc", "nppidei", "nppif", "nppig", "nppim", "nppist", "nppisu", "nppitc",
        "npps", "nppc"}},
      {"nvfatbin", R"(nvFatbin\.h)", {"libnvfatbin-dev"}, {"libnvfatbin"}, {"nvfatbin"}, "12.4"},
      {"nvJitLink",
       R"(nvJitLink\.h)",
       {"libnvjitlink-dev"},
       {"libnvjitlink"},
       {"nvJitLink"},
       "12.0"},
      {"nvidia-ml", R"(nvml\.h)", {"cuda-nvml-dev"}, {"cuda_nvml_dev"}},
      {"nvjpeg", R"(nvjpeg\.h)", {"libnvjpeg-dev"}, {"libnvjpeg"}},
      {"nvrtc", R"(nvrtc\.h)", {"cuda-nvrtc-dev"}, {"cuda_nvrtc"}},
  };
  return kLibraries;
}

absl::StatusOr<const CudaLibrary*> FindCudaLibrary(std::string_view name) {
  Strings names;
  for (const CudaLibrary& library : CudaLibraries()) {
    if (Lower(name) == Lower(library.name) || Lower(name) == "lib" + Lower(library.name)) {
      return &library;
    }
    names.push_back(library.name);
  }
  return BadInput(
      "\"{}\" is not a library of the CUDA toolkit; did you mean \"{}\"? Other libraries go in the "
      "flags, as -l{}",
      name, Nearest(name, names), name);
}

Strings LinkOptions(const std::string& name) {
  const auto library = std::ranges::find(CudaLibraries(), name, &CudaLibrary::name);
  if (library == CudaLibraries().end()) return {"-l" + name};
  Strings options;
  for (const std::string& link_name : library->link_names) options.push_back("-l" + link_name);
  return options;
}

std::set<std::string> LibrariesIncludedBy(const std::string& source) {
  std::set<std::string> names;
  for (const CudaLibrary& library : CudaLibraries()) {
    const std::string pattern = fmt::format(R"(#\s*include\s*[<"]({})[>"])", library.headers);
    if (RE2::PartialMatch(source, pattern)) names.insert(library.name);
  }
  return names;
}

const CudaLibrary* FindMissingLibrary(const std::string& output) {
  for (const CudaLibrary& library : CudaLibraries()) {
    // Every toolkit has the driver API's header, so a missing libcuda shows only at link time.
    const std::string pattern =
        fmt::format(R"(error: ({}): No such file|cannot find -l({})\b{})", library.headers,
                    fmt::join(library.link_names, "|"),
                    library.name == "cuda" ? "|undefined reference to .cu[A-Z]" : "");
    if (RE2::PartialMatch(ValidText(output), pattern)) return &library;
  }
  return nullptr;
}

std::string MissingLibraryMessage(const std::string& toolkit, const std::string& library) {
  const auto known = std::ranges::find(CudaLibraries(), library, &CudaLibrary::name);
  if (known != CudaLibraries().end() && OlderVersion()(toolkit, known->since))
    return fmt::format("toolkit {} lacks {}, which came with {}", toolkit, library, known->since);
  return fmt::format("toolkit {0} lacks {1}; `warpwatch toolkit add {0} --library {1}` adds it",
                     toolkit, library);
}

}  // namespace warpwatch
