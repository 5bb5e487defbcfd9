#include "lib/patch/setting.h"

#include <fmt/format.h>

#include "lib/codegen/kernel_name.h"

namespace warpwatch {

std::string AttributeOf(const v1::KernelSetting& setting, const std::string& block) {
  if (setting.max_registers() != 0) return fmt::format("__maxnreg__({})", setting.max_registers());
  if (setting.max_block_threads() == 0 && setting.min_blocks() == 0) return "";
  std::string arguments = block;
  if (setting.max_block_threads() != 0) arguments = std::to_string(setting.max_block_threads());
  if (setting.min_blocks() != 0) arguments += fmt::format(", {}", setting.min_blocks());
  return fmt::format("__launch_bounds__({})", arguments);
}

std::string DescribeSetting(const v1::KernelSetting& setting) {
  std::string attribute = AttributeOf(setting);
  if (!setting.spill_to_shared()) return attribute;
  return attribute.empty() ? "spilling to shared memory" : attribute + " with shared-memory spills";
}

// A kernel cannot be a member of a class, so its first "<" starts its own template arguments.
std::string IdentifierOf(const std::string& readable) {
  std::string name = ShortName(readable);
  name = name.substr(0, name.find('<'));
  return name.substr(name.find_last_of(": ") + 1);
}

}  // namespace warpwatch
