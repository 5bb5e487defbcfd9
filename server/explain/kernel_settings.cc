#include "server/explain/kernel_settings.h"

#include <fmt/format.h>

#include <array>
#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/codegen/occupancy.h"
#include "lib/compare/findings.h"
#include "lib/patch/setting.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

// ptxas also takes a limit as a target, so those above a kernel's own count matter too.
constexpr std::array kKernelRegisterLimits = {32U, 40U, 48U, 64U, 80U, 96U, 128U, 168U, 255U};
// With less than this share of its registers, a kernel spills too much to gain.
constexpr double kMinShareOfRegisters = 0.5;
constexpr std::uint32_t kThreadsInWarp = 32;
constexpr char kFirstWithMaxnreg[] = "12.4";
constexpr char kFirstWithSharedSpills[] = "13.0";

class SettingChooser {
 public:
  SettingChooser(const v1::Comparison& comparison, const v1::KernelComparison& row)
      : toolkit_(comparison.candidate().toolkit()), arch_(comparison.arch()), name_(row.name()) {
    resources_ = row.candidate();
    std::uint32_t bound = 0;
    // A template has many instances, and one file may be included in several namespaces.
    for (const v1::KernelComparison& other : comparison.kernels()) {
      const v1::Resources& own = other.candidate();
      if (IdentifierOf(other.name()) != IdentifierOf(name_) ||
          own.has_launch_bound_threads() != has_bounds())
        continue;
      block_ = std::max(block_, LargestBlockLaunched(other));
      bound = std::max(bound, own.launch_bound_threads());
      resources_.set_registers(std::max(resources_.registers(), own.registers()));
      resources_.set_shared_bytes(std::max(resources_.shared_bytes(), own.shared_bytes()));
      resources_.set_barriers(std::max(resources_.barriers(), own.barriers()));
      spills_ |= own.spill_store_bytes() > 0;
      has_part_of_warp_ |= own.launch_bound_threads() % kThreadsInWarp != 0;
      for (const v1::ShapeComparison& shape : other.shapes())
        uses_dynamic_shared_ |= shape.shape().dynamic_shared_bytes() > 0;
    }
    block_ = (block_ + kThreadsInWarp - 1) / kThreadsInWarp * kThreadsInWarp;
    if (has_bounds()) block_ = bound;
  }

  std::vector<v1::KernelSetting> Run() && {
    if (!has_bounds() && !OlderVersion()(toolkit_, kFirstWithMaxnreg)) {
      for (const std::uint32_t limit : UsableLimits()) Add().set_max_registers(limit);
      if (block_ != 0) AddBounds(0);
      if (block_ != 0) AddBounds(1);
    } else if (block_ != 0) {
      if (!has_bounds()) AddBounds(0);
      std::set<int> block_counts = {1};
      for (const std::uint32_t limit : UsableLimits()) block_counts.insert(BlocksWith(limit));
      for (const int blocks : block_counts) AddBounds(blocks);
    }
    AddSharedSpills();
    return std::move(settings_);
  }

 private:
  bool has_bounds() const { return resources_.has_launch_bound_threads(); }

  // The blocks that a multiprocessor holds if each thread has that many registers.
  int BlocksWith(std::uint32_t registers) const {
    v1::Resources limited = resources_;
    limited.set_registers(registers);
    return OccupancyOf(limited, arch_, block_).value_or(Occupancy()).blocks_per_multiprocessor;
  }

  std::vector<std::uint32_t> UsableLimits() const {
    std::vector<std::uint32_t> limits;
    for (const std::uint32_t limit : kKernelRegisterLimits) {
      if (block_ == 0 || BlocksWith(limit) > 0) limits.push_back(limit);
    }
    // The highest one stays, since the kernel may have become too large for its block.
    while (limits.size() > 1 && limits[0] < kMinShareOfRegisters * resources_.registers())
      limits.erase(limits.begin());
    return limits;
  }

  v1::KernelSetting& Add() {
    v1::KernelSetting& setting = settings_.emplace_back();
    setting.set_kernel(name_);
    return setting;
  }

  v1::KernelSetting& AddBounds(int min_blocks) {
    v1::KernelSetting& setting = Add();
    if (!has_bounds()) setting.set_max_block_threads(block_);
    setting.set_min_blocks(min_blocks);
    return setting;
  }

  // ptxas refuses a kernel that has dynamic shared memory. It reserves the spills' room by the
  // launch bounds but lays them out by whole warps, so with other bounds the kernel faults.
  void AddSharedSpills() {
    if (OlderVersion()(toolkit_, kFirstWithSharedSpills) || uses_dynamic_shared_ || block_ == 0 ||
        has_part_of_warp_)
      return;
    if (spills_) AddBounds(0).set_spill_to_shared(true);
    const int blocks = BlocksWith(resources_.registers());
    const int most = BlocksWith(kKernelRegisterLimits.front());
    for (const int more : std::set{blocks + 1, blocks + (blocks + 1) / 2}) {
      if (more > blocks && more <= most) AddBounds(more).set_spill_to_shared(true);
    }
  }

  const std::string& toolkit_;
  const std::string& arch_;
  const std::string& name_;
  // These describe the most demanding of the kernels that may share the definition.
  v1::Resources resources_;
  std::uint32_t block_ = 0;
  bool spills_ = false;
  bool has_part_of_warp_ = false;
  bool uses_dynamic_shared_ = false;
  std::vector<v1::KernelSetting> settings_;
};

}  // namespace

std::string WhyNoSettings(const v1::KernelComparison& row) {
  if (row.has_metric()) return "is a metric";
  if (row.name().ends_with(']')) return "shares its name with another kernel";
  if (row.code_digest().empty() || row.origin() != v1::CODE_ORIGIN_UNSPECIFIED)
    return "comes from a library, or is compiled at run time";
  return IsToolkitKernel(row.name()) ? "is defined in the toolkit's headers" : "";
}

std::uint32_t LargestBlockLaunched(const v1::KernelComparison& row) {
  std::uint32_t threads = 0;
  for (const v1::ShapeComparison& shape : row.shapes())
    threads = std::max(threads, BlockThreads(shape.shape()));
  return threads;
}

std::vector<v1::KernelSetting> SettingsToTry(const v1::Comparison& comparison,
                                             const v1::KernelComparison& row) {
  return SettingChooser(comparison, row).Run();
}

std::optional<std::string> BlockCaveat(const v1::KernelComparison& before,
                                       const v1::KernelComparison& after) {
  const std::uint32_t largest = after.candidate().max_block_threads();
  if (largest >= before.candidate().max_block_threads()) return std::nullopt;
  return fmt::format(
      "it lowers the kernel's largest block from {} to {} threads, so larger blocks "
      "will fail to launch",
      before.candidate().max_block_threads(), largest);
}

}  // namespace warpwatch
