// Collects what CUPTI reports in one process, and writes it as trace_format.h describes.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "worker/tracer/launch_times.h"
#include "worker/tracer/tracer_plan.h"

namespace warpwatch {

// Thread-safe. Launch times are kept in memory until Finish. Everything else is written at once, so
// that it survives a crash.
class Recorder {
 public:
  struct Launch {
    std::uint64_t ns = 0;
    bool in_graph = false;
    // False for a launch before a quick run's window, whose time is left out.
    bool counts = true;
  };

  // The limit on distinct pairs of kernel and shape. Further shapes are recorded as all zeros.
  static constexpr std::size_t kMaxShapes = 8192;

  // Writes to `file`, which the caller keeps open.
  explicit Recorder(std::FILE* file, bool writes_bands = false);

  // Writes a line of the given kind, with the first line of `text` as its fields.
  void WriteLine(const char* kind, const std::string& text);
  void AddLaunch(std::string_view name, const Shape& shape, unsigned registers,
                 unsigned shared_bytes, const Launch& launch);
  // Counts launches whose activity records were dropped or had no timestamps.
  void AddUntimed(std::uint64_t launches);
  // Counts a successful launch call, so that Finish can tell if its record never arrived.
  void ExpectRecord() { expected_records_.fetch_add(1, std::memory_order_relaxed); }
  // Notes that the trace has something to lose if it is not finished.
  void ReportLaunching();
  void AddLoadingTime(std::uint64_t ns) { loading_ns_ += ns; }
  // Only the first rejection of each kernel is written.
  void ReportRejectedLaunch(const std::string& name, int error, const std::optional<Shape>& shape);
  // Only the first denial with each error is written.
  void ReportDenial(int error);
  // Only the first fault is written.
  void ReportFault(int error);
  // Writes the kernels' times, the loaded libraries and the last line.
  void Finish();

 private:
  struct Times {
    LaunchTimes all;
    LaunchBands banded;
  };

  struct Kernel {
    unsigned registers = 0;
    unsigned shared_bytes = 0;
    std::map<Shape, Times> shapes;
  };

  void WriteShape(const Shape& shape);
  void WriteBands(const LaunchBands& bands);
  void WriteLibraries();

  std::mutex mutex_;
  std::FILE* file_;
  bool writes_bands_;
  std::map<std::string, Kernel, std::less<>> kernels_;
  std::set<std::string> rejected_kernels_;
  std::set<int> denials_;
  std::atomic<std::uint64_t> expected_records_ = 0;
  std::atomic<std::uint64_t> loading_ns_ = 0;
  std::atomic<bool> is_launching_ = false;
  std::uint64_t timed_launches_ = 0;
  std::uint64_t untimed_launches_ = 0;
  std::size_t shape_count_ = 0;
  bool faulted_ = false;
};

}  // namespace warpwatch
