// Builds each of several kernels with each of its settings. The Nth variant gives every kernel its
// Nth setting, so a dozen builds serve any number of kernels.
#pragma once

#include "server/explain/code.h"
#include "server/explain/kernel_settings.h"

namespace warpwatch {

struct SettingBuild {
  v1::KernelSetting setting;
  v1::Variant variant;
  const Result* built = nullptr;
};

struct DistinctSettings {
  std::vector<SettingBuild> usable;
  // The number of settings that could not be built, and the reason for the last of them.
  std::size_t failed = 0;
  std::string reason;
};

class SettingBuilds {
 public:
  // Asks the lab for the builds. They are reassemblies, unless `needs_program` or the kernels get
  // their code from the device linker.
  SettingBuilds(Lab& lab, const ListedCode& code, const KernelRows& rows, bool needs_program);

  // The settings that give these instances of one definition new machine code, with which they can
  // still be launched. No value while a build is awaited.
  std::optional<DistinctSettings> DistinctFor(const KernelRows& instances) const;

 private:
  std::vector<v1::Variant> variants_;
  std::vector<const Result*> builds_;
  bool is_awaited_ = false;
};

// Whether ptxas alone turns the side's PTX into its machine code.
bool CanBeReassembled(const v1::Side& side);

}  // namespace warpwatch
