#include "worker/build/kernel_selection.h"

#include <cstring>
#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/uncompared.h"
#include "worker/build/kernels.h"
#include "worker/build/outputs.h"
#include "worker/build/ptx_files.h"

namespace warpwatch {
namespace {

// The mangled names of those kernels outside modules that some output holds. Host code registers
// each kernel by that name, so the name is in the file as a C string.
absl::StatusOr<std::set<std::string>> NamesInOutputs(const std::vector<BuiltKernel>& kernels,
                                                     const FileMap& outputs) {
  std::set<std::string> names;
  for (const auto& [name, file] : outputs) {
    if (!IsBinary(file)) continue;
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
    for (const BuiltKernel& kernel : kernels) {
      const std::string& mangled = kernel.compiled.mangled_name();
      if (!kernel.in_module && !names.contains(mangled) &&
          memmem(bytes.data(), bytes.size(), mangled.c_str(), mangled.size() + 1) != nullptr) {
        names.insert(mangled);
      }
    }
  }
  return names;
}

void LeaveOut(const std::set<std::string>& names, UncomparedReason reason,
              v1::BuildResult& result) {
  if (!names.empty()) *result.add_left_out() = MakeUncompared(reason, {names.begin(), names.end()});
}

}  // namespace

absl::Status SelectKernels(const RecordedCalls& calls, const v1::BuildSpec& spec,
                           const FileMap& outputs, v1::BuildResult& result) {
  ASSIGN_OR_RETURN(std::vector<BuiltKernel> kernels, ReadKernels(calls, spec.arch()));
  std::set<std::string> in_outputs;
  if (!spec.build().command().empty()) {
    ASSIGN_OR_RETURN(in_outputs, NamesInOutputs(kernels, outputs));
  }
  // Outputs that name no kernel may load their kernels from other files, so all are kept.
  const bool keeps_all = in_outputs.empty();
  std::set<std::string> assembled;
  std::set<std::string> not_in_outputs;
  for (BuiltKernel& kernel : kernels) {
    const std::string name = ReadableName(kernel.compiled.mangled_name());
    assembled.insert(name);
    if (keeps_all || kernel.in_module || in_outputs.contains(kernel.compiled.mangled_name())) {
      *result.add_kernels() = std::move(kernel.compiled);
    } else {
      not_in_outputs.insert(name);
    }
  }
  LeaveOut(not_in_outputs, UncomparedReason::kNotInOutputs, result);

  ASSIGN_OR_RETURN(const std::set<std::string> compiled, KernelsInPtxOrIr(calls));
  std::set<std::string> unassembled;
  for (const std::string& mangled : compiled) {
    const std::string name = ReadableName(mangled);
    if (!assembled.contains(name)) unassembled.insert(name);
  }
  LeaveOut(unassembled, UncomparedReason::kNoMachineCode, result);
  return absl::OkStatus();
}

}  // namespace warpwatch
