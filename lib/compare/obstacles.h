// The reasons for which replay cannot time a kernel or compare its outputs. The tracer includes
// this file, so it depends on nothing else.
#pragma once

#include <algorithm>
#include <string_view>

namespace warpwatch {

enum class Obstacle {
  // The variants.
  kOtherDriver,
  kOtherSource,
  kOtherHost,
  kOldWorker,
  // The builds.
  kLibrary,
  kNoPtx,
  kSharedName,
  kOtherSpecialisation,
  kOtherLayout,
  kFunctionPointers,
  kDeviceHeap,
  kSurfaces,
  kChildLaunches,
  // The whole runs.
  kOtherLaunches,
  kGraph,
  kTooLong,
  // The replay.
  kUnknownMemory,
  kNoRoom,
  kWaits,
  kRejected,
  kFault,
  kHang,
  kNotReached,
  // What the replay measured.
  kUnlikeControl,
  kUnlikeToolkitKernel,
  kUnlikeProgram,
  kContradicted,
  kNoisy,
  kNoChange,
};

struct ObstacleInfo {
  Obstacle obstacle;
  // The value of ReplayObstacle.reason, which is stored. docs/replay.md says what each one means.
  std::string_view name;
  // It completes both "1 kernel that …" and "3 kernels that …".
  std::string_view text;
};

inline constexpr ObstacleInfo kObstacles[] = {
    {Obstacle::kOtherDriver, "other_driver", "ran with another driver on each side"},
    {Obstacle::kOtherSource, "other_source", "had other source, macros or packages on each side"},
    {Obstacle::kOtherHost, "other_host", "replay compared with a third variant only"},
    {Obstacle::kOldWorker, "old_worker", "ran with no replay, as on an older worker"},
    {Obstacle::kLibrary, "library",
     "came from a library, or from a compiler that is not the variant's"},
    {Obstacle::kNoPtx, "no_ptx", "a build did not leave as both PTX and machine code"},
    {Obstacle::kSharedName, "shared_name", "shared a name with another kernel"},
    {Obstacle::kOtherSpecialisation, "other_specialisation",
     "a JIT compiler specialised differently on each side"},
    {Obstacle::kOtherLayout, "other_layout", "had other parameters or globals on each side"},
    {Obstacle::kFunctionPointers, "function_pointers", "may call a function through a pointer"},
    {Obstacle::kDeviceHeap, "device_heap", "may use memory from the device's malloc"},
    {Obstacle::kSurfaces, "surfaces", "may write to a surface, or use a texture reference"},
    {Obstacle::kChildLaunches, "child_launches", "may launch other kernels"},
    {Obstacle::kOtherLaunches, "other_launches", "the sides launched differently"},
    {Obstacle::kGraph, "graph", "ran in a CUDA graph"},
    {Obstacle::kTooLong, "too_long", "would take longer to replay than to run whole"},
    {Obstacle::kUnknownMemory, "unknown_memory", "had a pointer to memory that cannot be saved"},
    {Obstacle::kNoRoom, "no_room", "left too little free memory for a replay"},
    {Obstacle::kWaits, "waits", "waited for the host or for another kernel"},
    {Obstacle::kRejected, "rejected", "the driver would not load or launch in a replay"},
    {Obstacle::kFault, "fault", "faulted in a replay"},
    {Obstacle::kHang, "hang", "hung in a replay"},
    {Obstacle::kNotReached, "not_reached", "the program did not launch again as before"},
    {Obstacle::kUnlikeControl, "unlike_control",
     "behaved differently in a second copy of a module"},
    {Obstacle::kUnlikeToolkitKernel, "unlike_toolkit_kernel",
     "came from the toolkit's headers, and wrote something else on each side"},
    {Obstacle::kUnlikeProgram, "unlike_program",
     "took another time in a replay than in the program"},
    {Obstacle::kContradicted, "contradicted", "changed by another amount in the whole runs"},
    {Obstacle::kNoisy, "noisy", "varied more between replays than between whole runs"},
    {Obstacle::kNoChange, "no_change", "changed no memory in the launches that were replayed"},
};

inline const ObstacleInfo& InfoOf(Obstacle obstacle) {
  return *std::ranges::find(kObstacles, obstacle, &ObstacleInfo::obstacle);
}

// A reason that only a newer version knows is read as kNotReached.
inline Obstacle ObstacleNamed(std::string_view name) {
  const auto* info = std::ranges::find(kObstacles, name, &ObstacleInfo::name);
  return info == std::end(kObstacles) ? Obstacle::kNotReached : info->obstacle;
}

}  // namespace warpwatch
