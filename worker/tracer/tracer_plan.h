// What the worker asks of the tracer beyond plain tracing, and what a replay reports back. Both
// travel as JSON. The tracer cannot link Protobuf, so these are plain structs; replay.proto defines
// the terms.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace warpwatch {

// Grid x, y and z; block x, y and z; dynamic shared memory in bytes.
using Shape = std::array<std::uint32_t, 7>;

// A launch is long if it takes this long. It is hardly slower for being the first of its code.
inline constexpr double kLongLaunchNs = 1e6;

// The part of the program to trace, after which it is ended. See Quick in suite.proto.
struct QuickPlan {
  bool enabled = false;
  std::string nvtx_range;
  bool profiler_range = false;
  std::uint64_t first_launch = 0;
  std::uint64_t last_launch = 0;
  // If this is not negative, `last_launch` applies only to the process with this number.
  int last_process = -1;
  // Whether to end the program once no new kernel has appeared for a while.
  bool ends_when_quiet = false;
};

struct ParameterPlan {
  std::uint32_t offset = 0;
  std::uint32_t bytes = 0;
  bool is_pointer = false;
  bool points_to_const = false;
  // The name of the ElementType that it points to, or empty.
  std::string element_type;
};

struct GlobalPlan {
  // The mangled name in the host.
  std::string name;
  bool constant = false;
};

struct BuildPlan {
  std::uint32_t variant = 0;
  // The kernel's mangled name in this build.
  std::string name;
  // These are paths. `referee` is empty if the build is not to be refereed.
  std::string cubin;
  std::string referee;
  // This build's name for each of KernelPlan::globals, or empty if it does not use that global.
  std::vector<std::string> globals;
};

struct LaunchPlan {
  // It identifies the launch in the trace.
  std::uint32_t id = 0;
  int process = 0;
  Shape shape{};
  std::uint32_t ordinal = 0;
  double expected_ns = 0;
  // Each build is loaded this often. The launch is not timed if this is 0.
  std::uint32_t loads = 0;
  bool compare_outputs = false;
  // Whether to run the host's referee even if all builds agree.
  bool always_referee = false;
};

// share/bundle/replay.cc describes the files of a capture.
struct CapturePlan {
  // If this is set, launches are saved there, and not replayed.
  std::string folder;
  // The path of the second build's cubin with page tracking. Without one, all memory is saved.
  std::string tracker;
};

struct KernelPlan {
  // The mangled name in the host.
  std::string name;
  // The name with its module's tag, as in modules.h. It is empty if that is just `name`.
  std::string traced_name;
  std::vector<ParameterPlan> parameters;
  std::vector<GlobalPlan> globals;
  // The host's build comes first.
  std::vector<BuildPlan> builds;
  std::vector<LaunchPlan> launches;
  // Whether it has the instructions with which a kernel could wait for the host.
  bool may_wait = false;
  // Whether to skip the program's repeats of a launch that is seen to change no memory.
  bool skip_idle_repeats = false;
  CapturePlan capture;
};

struct TracerPlan {
  // Whether to write "band" lines.
  bool bands = false;
  QuickPlan quick;
  // Whether kernels are traced under the names that modules.h describes.
  bool follows_modules = false;
  // If this is set, the code of each module is saved there.
  std::string module_folder;
  // If there are any, the process replays launches, and records no times of its own.
  std::vector<KernelPlan> kernels;
  std::uint32_t seed = 0;
  // How long the program's earlier work may take to finish before a replay.
  double max_wait_seconds = 0;
};

// These four have the fields of ElementDifference, OutputDifference, ReplayedBuild and
// ReplayedLaunch that the tracer knows, under the same names.
struct ElementReport {
  std::uint64_t index = 0;
  std::string value;
  std::string expected;
};

struct DifferenceReport {
  std::uint32_t argument = 0;
  std::string global;
  std::string type;
  std::uint64_t elements = 0;
  bool partial = false;
  double largest_error = 0;
  std::vector<ElementReport> first;
};

struct BuildReport {
  std::uint32_t variant = 0;
  std::vector<double> load_ns;
  std::vector<DifferenceReport> differences;
  bool unrepeatable = false;
  bool refereed = false;
  std::vector<DifferenceReport> referee_differences;
  bool referees_agree = false;
};

struct LaunchReport {
  double control_ns = 0;
  std::vector<BuildReport> builds;
  bool compared_outputs = false;
  bool changed_memory = false;
  std::vector<DifferenceReport> control_differences;
};

std::string PlanToJson(const TracerPlan& plan);
std::optional<TracerPlan> PlanFromJson(const std::string& json);
// A single line, which Protobuf's JSON parser reads as a ReplayedLaunch.
std::string ReportToJson(const LaunchReport& report);

}  // namespace warpwatch
