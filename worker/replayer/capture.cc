#include "worker/replayer/capture.h"

#include <fstream>

#include "lib/formats/page_map.h"
#include "worker/tracer/driver_api.h"

namespace warpwatch {
namespace {

// Runs the tracking build, and returns its page map. It is empty if there is no such build.
std::string PagesTouchedBy(Stage& stage) {
  const KernelPlan& kernel = stage.kernel();
  if (kernel.capture.tracker.empty()) return "";
  BuildPlan build = kernel.builds.at(1);
  // It is as slow as a referee, and so gets a referee's time limit.
  build.referee = kernel.capture.tracker;
  const Instance tracker = stage.LoadReferee(build);
  stage.RunOnce(tracker, /*keep_contents=*/false);
  CUmodule module = nullptr;
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  Check(Cuda().get_module(&module, tracker.function));
  Check(Cuda().get_global(&address, &bytes, module, kPageMapName));
  std::string map(kPageMapBytes, '\0');
  Check(Cuda().copy_to_host(map.data(), address, std::min(bytes, map.size())));
  return map;
}

class LaunchWriter {
 public:
  explicit LaunchWriter(Stage& stage)
      : stage_(stage),
        page_map_(PagesTouchedBy(stage)),
        text_(stage.kernel().capture.folder + "/launch.txt"),
        memory_(stage.kernel().capture.folder + "/memory.bin", std::ios::binary) {}

  void Run() {
    WriteConfiguration();
    WriteArguments();
    for (const Region& global : stage_.globals()) {
      text_ << "global " << global.bytes << '\n';
      WriteContents(global.address, global.bytes);
    }
    if (page_map_.empty()) text_ << "untracked\n";
    for (const Region& region : stage_.reach().regions()) {
      if (region.kind == Region::Kind::kGlobal) continue;
      for (const Region& part : PartsWith(PageAccess::kRead, region)) {
        text_ << "input " << part.address << ' ' << part.bytes << '\n';
        WriteContents(part.address, part.bytes);
      }
      for (const Region& part : PartsWith(PageAccess::kWrite, region)) WriteOutput(part, region);
    }
    if (!text_.flush() || !memory_.flush()) throw ReplayError{Obstacle::kNoRoom};
  }

 private:
  void WriteConfiguration() {
    text_ << "shape";
    for (const std::uint32_t dimension : stage_.launch().shape()) text_ << ' ' << dimension;
    text_ << '\n';
    for (const CUlaunchAttribute& attribute : stage_.launch().attributes()) {
      if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute.value.cooperative != 0)
        text_ << "cooperative\n";
      if (attribute.id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) continue;
      const auto& cluster = attribute.value.clusterDim;
      text_ << "cluster " << cluster.x << ' ' << cluster.y << ' ' << cluster.z << '\n';
    }
    for (const CUfunction_attribute attribute : kSettableAttributes) {
      int value = 0;
      if (Cuda().get_attribute(&value, attribute, stage_.control().function) == CUDA_SUCCESS)
        text_ << "attribute " << attribute << ' ' << value << '\n';
    }
  }

  void WriteArguments() {
    const std::vector<ParameterPlan>& parameters = stage_.kernel().parameters;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const std::string_view bytes = stage_.launch().Argument(i, parameters[i]);
      text_ << "argument " << bytes.size() << '\n';
      memory_ << bytes;
    }
  }

  // The runs of pages in the region that had that kind of access.
  std::vector<Region> PartsWith(PageAccess access, const Region& region) const {
    if (page_map_.empty()) return {region};
    std::vector<Region> parts;
    for (CUdeviceptr start = region.address, end = 0; start < region.end(); start = end) {
      end = std::min<CUdeviceptr>(start - start % kPageBytes + kPageBytes, region.end());
      if (page_map_[PageMapOffset(start, access)] == 0) continue;
      if (parts.empty() || parts.back().end() != start) parts.push_back({.address = start});
      parts.back().bytes += end - start;
    }
    return parts;
  }

  void WriteContents(CUdeviceptr address, std::size_t bytes) {
    constexpr std::size_t kPieceBytes = 16 << 20;
    std::string piece;
    for (std::size_t done = 0; done < bytes; done += piece.size()) {
      piece.resize(std::min(kPieceBytes, bytes - done));
      Check(Cuda().copy_to_host(piece.data(), address + done, piece.size()));
      memory_ << piece;
    }
  }

  // Each argument that points into the part gets a line of its own.
  void WriteOutput(const Region& part, const Region& region) {
    for (CUdeviceptr start = part.address, end = 0; start < part.end(); start = end) {
      end = stage_.reach().NextPointer(start, part.end());
      const Pointer* owner = stage_.reach().OwnerOf(start, region);
      const Pointer pointer = owner != nullptr ? *owner : Pointer{.address = region.address};
      text_ << "output " << start << ' ' << end - start << ' ' << pointer.argument << ' '
            << pointer.address << ' ' << (pointer.type != nullptr ? pointer.type->name : "u8")
            << '\n';
    }
  }

  Stage& stage_;
  const std::string page_map_;
  std::ofstream text_;
  std::ofstream memory_;
};

}  // namespace

void SaveLaunch(Stage& stage) { LaunchWriter(stage).Run(); }

}  // namespace warpwatch
