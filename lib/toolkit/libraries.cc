#include "lib/toolkit/libraries.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <set>

namespace warpwatch {

std::span<const CudaLibrary> CudaLibraries() {
  static const std::vector<CudaLibrary> kLibraries = {
      {"cublas", {"cublas_v2.h", "cublas.h"}, {"libcublas-dev"}, {"libcublas"}},
      {"cublasLt", {"cublasLt.h"}, {"libcublas-dev"}, {"libcublas"}},
      {"cuda", {"cuda.h"}, {"cuda-driver-dev"}, {}},
      {"cufft", {"cufft.h", "cufftXt.h"}, {"libcufft-dev"}, {"libcufft"}},
      {"curand", {"curand.h", "curand_kernel.h"}, {"libcurand-dev"}, {"libcurand"}},
      {"cusolver",
       {"cusolverDn.h", "cusolverSp.h"},
       {"libcusolver-dev", "libcublas-dev", "libcusparse-dev"},
       {"libcusolver", "libcublas", "libcusparse", "libnvjitlink"}},
      {"cusparse", {"cusparse.h"}, {"libcusparse-dev"}, {"libcusparse", "libnvjitlink"}},
      {"nvJitLink", {"nvJitLink.h"}, {"libnvjitlink-dev"}, {"libnvjitlink"}},
      {"nvidia-ml", {"nvml.h"}, {"cuda-nvml-dev"}, {"cuda_nvml_dev"}},
      {"nvrtc", {"nvrtc.h"}, {"cuda-nvrtc-dev"}, {"cuda_nvrtc"}},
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

std::set<std::string> LibrariesIncludedBy(const std::string& source) {
  std::set<std::string> names;
  for (const CudaLibrary& library : CudaLibraries()) {
    const std::string pattern =
        fmt::format(R"(#\s*include\s*[<"]({})[>"])", fmt::join(library.headers, "|"));
    if (RE2::PartialMatch(source, pattern)) names.insert(library.name);
  }
  return names;
}

const CudaLibrary* FindMissingLibrary(const std::string& output) {
  for (const CudaLibrary& library : CudaLibraries()) {
    // Every toolkit has the driver API's header, so a missing libcuda shows only at link time.
    const std::string pattern = fmt::format(
        R"(error: ({}): No such file|cannot find -l{}\b{})", fmt::join(library.headers, "|"),
        library.name, library.name == "cuda" ? "|undefined reference to .cu[A-Z]" : "");
    if (RE2::PartialMatch(ValidText(output), pattern)) return &library;
  }
  return nullptr;
}

std::string MissingLibraryMessage(const std::string& toolkit, const std::string& library) {
  return fmt::format("toolkit {0} lacks {1}; `warpwatch toolkit add {0} --library {1}` adds it",
                     toolkit, library);
}

}  // namespace warpwatch
