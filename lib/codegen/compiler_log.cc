#include "lib/codegen/compiler_log.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "lib/codegen/callees.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

v1::CalledFunction AsCalledFunction(const FrameReport& report) {
  v1::CalledFunction function;
  function.set_mangled_name(report.name);
  function.set_stack_bytes(report.frame.stack_bytes());
  function.set_spill_store_bytes(report.frame.spill_store_bytes());
  function.set_spill_load_bytes(report.frame.spill_load_bytes());
  return function;
}

// The part of the kernel's cumulative stack that is not its own frame.
std::uint32_t CalleeStackBytes(const KernelReport& report) {
  const std::uint32_t total = report.kernel.resources().stack_bytes();
  return total - report.own_stack_bytes.value_or(total);
}

// Whether the kernel's stack has room for the function. A function that spills without a frame of
// its own was compiled into its caller, and uses the caller's frame.
bool FitsInStack(const v1::CalledFunction& function, const KernelReport& caller) {
  if (function.stack_bytes() > 0) return function.stack_bytes() <= CalleeStackBytes(caller);
  return function.spill_store_bytes() > 0 && caller.kernel.resources().stack_bytes() > 0;
}

// With separate compilation, only the linker knows a kernel's cumulative stack. This copies it to
// what ptxas reported of the kernel earlier.
void CopyLinkedStacks(std::vector<KernelReport>& reports) {
  std::map<std::string, std::vector<v1::CompiledKernel*>> compiled;
  for (KernelReport& report : reports) {
    const v1::CompiledKernel& kernel = report.kernel;
    if (report.reporter == Reporter::kPtxas)
      compiled[kernel.mangled_name()].push_back(&report.kernel);
    if (report.reporter != Reporter::kLinker) continue;
    for (v1::CompiledKernel* earlier : compiled[kernel.mangled_name()]) {
      if (!IsSameTarget(*earlier, kernel)) continue;
      if (kernel.resources().stack_bytes() > earlier->resources().stack_bytes())
        earlier->mutable_resources()->set_stack_bytes(kernel.resources().stack_bytes());
    }
  }
}

// ptxas reports a kernel's callees right after it, unless they were compiled separately. In that
// case only the sizes of their frames can identify them.
void AddCallees(LogReports& reports) {
  CalleeFinder finder;
  for (const FrameReport& frame : reports.frames) {
    if (frame.is_kernel || frame.name.empty()) continue;
    const v1::CalledFunction function = AsCalledFunction(frame);
    finder.AddFunction(function);
    if (!frame.after_kernel) continue;
    KernelReport& caller = reports.kernels[*frame.after_kernel];
    if (FitsInStack(function, caller)) AddCallee(function, caller.kernel);
  }
  CopyLinkedStacks(reports.kernels);
  for (KernelReport& report : reports.kernels) {
    if (CalleeStackBytes(report) > 0 && report.kernel.callees().empty())
      finder.AddCalleesTo(report.kernel, CalleeStackBytes(report));
  }
}

// Recursion leaves a kernel without a cumulative stack, so only their place in the log shows that
// the functions after it are its callees. One level of the recursion counts towards its stack.
void AddRecursiveCallees(LogReports& reports) {
  for (const FrameReport& frame : reports.frames) {
    if (frame.is_kernel || !frame.after_kernel || frame.compiled_separately) continue;
    if (frame.frame.spill_store_bytes() == 0 && frame.frame.stack_bytes() == 0) continue;
    KernelReport& caller = reports.kernels[*frame.after_kernel];
    v1::CompiledKernel& kernel = caller.kernel;
    if (std::ranges::count(kernel.callees(), frame.name, &v1::CalledFunction::mangled_name) > 0)
      continue;
    AddCallee(AsCalledFunction(frame), kernel);
    const std::uint32_t stack = caller.own_stack_bytes.value_or(0) + frame.frame.stack_bytes();
    kernel.mutable_resources()->set_stack_bytes(std::max(kernel.resources().stack_bytes(), stack));
  }
}

void AddPartialReport(const std::string& name, const v1::Resources& figures, Reporter reporter,
                      const std::string& arch, LogReports& reports) {
  KernelReport& report = reports.kernels.emplace_back();
  report.reporter = reporter;
  report.kernel.set_mangled_name(name);
  report.kernel.set_arch(arch);
  *report.kernel.mutable_resources() = figures;
}

// Adds the kernels that have no register count: those that only a warning names, and a pasted
// stack frame that stands alone.
void AddPartialReports(const std::string& arch, LogReports& reports) {
  for (const FrameReport& frame : reports.frames) reports.spill_warnings.erase(frame.name);
  for (const KernelReport& report : reports.kernels)
    reports.spill_warnings.erase(report.kernel.mangled_name());
  for (const auto& [name, spills] : reports.spill_warnings)
    AddPartialReport(name, spills, Reporter::kSpillWarning, arch, reports);
  if (!reports.kernels.empty()) return;
  for (const FrameReport& frame : reports.frames) {
    if (frame.name.empty()) AddPartialReport("", frame.frame, Reporter::kPtxas, arch, reports);
  }
}

}  // namespace

bool IsSameTarget(const v1::CompiledKernel& a, const v1::CompiledKernel& b) {
  return a.arch().empty() || b.arch().empty() || a.arch() == b.arch();
}

LogReports ReadKernelReports(std::string_view log, const std::string& arch) {
  LogReports reports = ReadLogReports(log, arch);
  AddCallees(reports);
  AddPartialReports(arch, reports);
  return reports;
}

std::vector<v1::CompiledKernel> ReadCompilerLog(std::string_view log, const std::string& arch) {
  LogReports reports = ReadKernelReports(log, arch);
  AddRecursiveCallees(reports);
  std::vector<v1::CompiledKernel> kernels;
  for (KernelReport& report : reports.kernels) {
    if (!report.kernel.mangled_name().empty()) kernels.push_back(std::move(report.kernel));
  }
  return kernels;
}

std::string WithoutResourceReports(std::string_view log) {
  static const LazyRE2 kReport = {R"(^(ptxas|nvlink) info\s*:|^\s+\d+ bytes stack frame)"};
  std::string rest;
  for (const std::string& line : Split(ValidText(log), "\r\n")) {
    if (!RE2::PartialMatch(line, *kReport)) rest.append(line).push_back('\n');
  }
  return rest;
}

}  // namespace warpwatch
