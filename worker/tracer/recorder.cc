#include "worker/tracer/recorder.h"

#include <link.h>

#include <algorithm>
#include <cinttypes>
#include <climits>
#include <cstdlib>

namespace warpwatch {

Recorder::Recorder(std::FILE* file, bool writes_bands) : file_(file), writes_bands_(writes_bands) {
  std::fputs("begin\n", file_);
  std::fflush(file_);
}

void Recorder::WriteLine(const char* kind, const std::string& text) {
  const std::lock_guard lock(mutex_);
  std::fprintf(file_, "%s\t%s\n", kind, text.substr(0, text.find('\n')).c_str());
  std::fflush(file_);
}

void Recorder::AddLaunch(std::string_view name, const Shape& shape, unsigned registers,
                         unsigned shared_bytes, const Launch& launch) {
  const std::lock_guard lock(mutex_);
  auto kernel = kernels_.find(name);
  if (kernel == kernels_.end()) {
    kernel = kernels_.emplace(name, Kernel{registers, shared_bytes, {}}).first;
  }
  auto& shapes = kernel->second.shapes;
  auto times = shapes.find(shape);
  if (times == shapes.end()) {
    ++shape_count_;
    times = shapes.try_emplace(shape_count_ <= kMaxShapes ? shape : Shape()).first;
  }
  ++timed_launches_;
  if (launch.counts) {
    times->second.all.Add(launch.ns);
    if (writes_bands_) times->second.banded.Add(launch.ns, launch.in_graph);
  } else if (!launch.in_graph) {
    times->second.banded.Skip();
  }
}

void Recorder::ReportLaunching() {
  if (!is_launching_.exchange(true)) WriteLine("launching", "");
}

void Recorder::AddUntimed(std::uint64_t launches) {
  const std::lock_guard lock(mutex_);
  untimed_launches_ += launches;
}

void Recorder::ReportRejectedLaunch(const std::string& name, int error,
                                    const std::optional<Shape>& shape) {
  const std::lock_guard lock(mutex_);
  const bool is_first = rejected_kernels_.insert(name).second;
  if (!is_first) return;
  std::fprintf(file_, "rejected\t%d\t%s", error, name.c_str());
  if (shape) WriteShape(*shape);
  std::fputc('\n', file_);
  std::fflush(file_);
}

void Recorder::ReportDenial(int error) {
  const std::lock_guard lock(mutex_);
  const bool is_first = denials_.insert(error).second;
  if (!is_first) return;
  std::fprintf(file_, "denied\t%d\n", error);
  std::fflush(file_);
}

void Recorder::ReportFault(int error) {
  const std::lock_guard lock(mutex_);
  if (faulted_) return;
  faulted_ = true;
  std::fprintf(file_, "fault\t%d\n", error);
  std::fflush(file_);
}

void Recorder::Finish() {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, kernel] : kernels_) {
    for (const auto& [shape, recorded] : kernel.shapes) {
      const LaunchTimes& times = recorded.all;
      if (times.count() == 0) continue;
      std::fprintf(file_, "kernel\t%s", name.c_str());
      WriteShape(shape);
      std::fprintf(file_, "\t%u\t%u\t%" PRIu64 "\t%" PRIu64, kernel.registers, kernel.shared_bytes,
                   times.count(), times.sum());
      // Times are rounded to integers, because the program's locale may use a decimal comma.
      for (const double ns : times.Quantiles()) std::fprintf(file_, "\t%.0f", ns);
      std::fputc('\n', file_);
      WriteBands(recorded.banded);
    }
  }
  WriteLibraries();
  if (loading_ns_ > 0) std::fprintf(file_, "loading\t%" PRIu64 "\n", loading_ns_.load());
  // Both counts are lower bounds on the launches without a time, and they overlap.
  const std::uint64_t expected = expected_records_;
  const std::uint64_t missing = expected > timed_launches_ ? expected - timed_launches_ : 0;
  std::fprintf(file_, "end\t%" PRIu64 "\n", std::max(untimed_launches_, missing));
  std::fflush(file_);
}

void Recorder::WriteShape(const Shape& shape) {
  for (const std::uint32_t dimension : shape) std::fprintf(file_, "\t%u", dimension);
}

void Recorder::WriteBands(const LaunchBands& bands) {
  for (const auto& [key, band] : bands.bands()) {
    std::fprintf(file_, "band\t%" PRIu64 "\t%" PRIu64, band.count, band.sum_ns);
    for (const std::uint32_t ordinal : band.ordinals) std::fprintf(file_, "\t%u", ordinal);
    std::fputc('\n', file_);
  }
}

void Recorder::WriteLibraries() {
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* file) {
        std::string path = library->dlpi_name;
        // libcuda.so.1 is a link, and only the name of its target has the driver's version.
        char target[PATH_MAX];
        if (path.ends_with("/libcuda.so.1") && realpath(path.c_str(), target) != nullptr) {
          path = target;
        }
        const char* name = path.c_str() + (path.rfind('/') + 1);
        // The names of NVIDIA's libraries start with one of these prefixes.
        for (const std::string_view prefix : {"libcu", "libnv", "libnccl", "libnpp"}) {
          if (std::string_view(name).starts_with(prefix)) {
            std::fprintf(static_cast<std::FILE*>(file), "library\t%s\n", name);
          }
        }
        return 0;
      },
      file_);
}

}  // namespace warpwatch
