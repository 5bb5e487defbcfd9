#include "worker/build/separate_compilation.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <set>
#include <tuple>

#include "lib/blobs/digest.h"
#include "lib/codegen/callees.h"
#include "lib/codegen/log_reports.h"

namespace warpwatch {
namespace {

// With link-time optimisation the link runs ptxas, whose report has spills and includes the
// callees.
bool WasRecompiled(const ReportedKernel& linked) {
  return linked.built.compiled.resources().has_spill_store_bytes();
}

// A link fills in addresses, and changes neither the size nor the instructions of a kernel's own
// code.
std::string OutlineOfOwnCode(const ReportedKernel& reported) {
  const v1::CompiledKernel& kernel = reported.built.compiled;
  if (reported.graph == nullptr || !reported.graph->contains(kernel.mangled_name())) return "";
  const auto& instructions = reported.graph->at(kernel.mangled_name()).instructions;
  return fmt::format("{} {}", kernel.resources().code_bytes(),
                     instructions.value_or(v1::InstructionMix()).SerializeAsString());
}

std::string JointDigest(const std::set<std::string>& digests) {
  if (digests.size() == 1) return *digests.begin();
  return Digest(fmt::to_string(fmt::join(digests, " ")));
}

// Its digest changes whenever that of any link does.
v1::CompiledKernel WorstOf(const std::vector<v1::CompiledKernel>& links) {
  v1::CompiledKernel worst = *std::ranges::max_element(links, {}, [](const auto& link) {
    const v1::Resources& used = link.resources();
    return std::tuple(used.spill_store_bytes(), used.stack_bytes(), used.registers(),
                      used.shared_bytes(), used.instructions().fp64(), link.code_digest());
  });
  std::set<std::string> digests;
  for (const v1::CompiledKernel& link : links) digests.insert(link.code_digest());
  worst.set_code_digest(JointDigest(digests));
  return worst;
}

}  // namespace

void KernelJoiner::AddLog(const std::string& log) {
  for (const FrameReport& report : ReadLogReports(log, /*arch=*/"").frames) {
    if (!report.is_kernel) frames_[{report.name, report.frame.stack_bytes()}] = report.frame;
  }
}

void KernelJoiner::AddRelocatable(const CallGraph& graph) {
  // Among several definitions, the choice must not depend on the order of a parallel build.
  const auto rank = [](const CubinFunction& function) {
    return std::tie(function.frame_bytes, function.module_digest);
  };
  for (const auto& [name, function] : graph) {
    if (function.is_kernel) continue;
    CubinFunction& known = relocatable_[name];
    if (rank(function) > rank(known)) known = function;
  }
}

void KernelJoiner::AddCompiled(ReportedKernel compiled) {
  if (compiled.is_relocatable)
    linkable_[compiled.built.compiled.mangled_name()].push_back(compilations_.size());
  compilations_.push_back({std::move(compiled)});
}

void KernelJoiner::AddLinked(const ReportedKernel& linked) {
  const v1::CompiledKernel& figures = linked.built.compiled;
  const std::vector<Compilation*> origins = OriginsOf(linked);
  for (Compilation* origin : origins) {
    v1::CompiledKernel& kernel = origin->links.emplace_back(origin->reported.built.compiled);
    kernel.mutable_resources()->clear_instructions();
    kernel.mutable_resources()->clear_schedule();
    kernel.MergeFrom(figures);
    if (!WasRecompiled(linked) && linked.graph != nullptr) AddCallees(*linked.graph, kernel);
    origin->reported.built.in_module |= linked.built.in_module;
  }
  if (!origins.empty()) return;
  // The kernel comes from LTO IR, or from a library that the build did not compile.
  if (!WasRecompiled(linked)) linkable_[figures.mangled_name()].push_back(compilations_.size());
  compilations_.push_back({linked, {figures}});
}

std::vector<BuiltKernel> KernelJoiner::Finish() && {
  std::vector<BuiltKernel> kernels;
  for (auto& [reported, links] : compilations_) {
    if (!links.empty()) {
      reported.built.compiled = WorstOf(links);
    } else if (reported.graph != nullptr) {
      JoinUnlinked(*reported.graph, reported.built.compiled);
    }
    kernels.push_back(std::move(reported.built));
  }
  return kernels;
}

// A link does not say which object a kernel came from, and two programs may each have a kernel of
// one name. Several origins remain if several sources instantiate one template.
std::vector<KernelJoiner::Compilation*> KernelJoiner::OriginsOf(const ReportedKernel& linked) {
  std::vector<Compilation*> origins;
  for (const std::size_t index : linkable_[linked.built.compiled.mangled_name()])
    origins.push_back(&compilations_[index]);
  const auto prefer = [&](const auto& fits) {
    if (std::ranges::any_of(origins, fits)) std::erase_if(origins, std::not_fn(fits));
  };
  const std::string outline = OutlineOfOwnCode(linked);
  prefer([&](const Compilation* origin) { return origin->reported.call == linked.call; });
  prefer([&](const Compilation* origin) { return OutlineOfOwnCode(origin->reported) == outline; });
  prefer([](const Compilation* origin) { return origin->links.empty(); });
  return origins;
}

void KernelJoiner::AddCallees(const CallGraph& graph, v1::CompiledKernel& kernel) const {
  const std::string& kernel_name = kernel.mangled_name();
  for (const std::string& name : ReachableFrom(kernel_name, graph)) {
    const CubinFunction& function = graph.at(name);
    if (name == kernel_name && !function.has_cumulative_stack)
      kernel.mutable_resources()->set_stack_bytes(DeepestStack(kernel_name, graph));
    // Spills are kept in the stack frame, so a function without one has none.
    if (name == kernel_name || function.frame_bytes == 0) continue;
    v1::CalledFunction callee;
    callee.set_mangled_name(ValidText(name));
    callee.set_stack_bytes(function.frame_bytes);
    const auto frame = frames_.find({WithoutCloneSuffix(name), function.frame_bytes});
    if (frame != frames_.end()) {
      callee.set_spill_store_bytes(frame->second.spill_store_bytes());
      callee.set_spill_load_bytes(frame->second.spill_load_bytes());
    }
    AddCallee(callee, kernel);
  }
}

void KernelJoiner::JoinUnlinked(const CallGraph& own, v1::CompiledKernel& kernel) const {
  CallGraph reached;
  std::set<std::string> digests = {kernel.code_digest()};
  for (Strings pending = {kernel.mangled_name()}; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    const CallGraph& definitions = own.contains(name) ? own : relocatable_;
    const auto function = definitions.find(name);
    if (function == definitions.end() || !reached.insert(*function).second) continue;
    if (!own.contains(name)) digests.insert(function->second.module_digest);
    pending.insert(pending.end(), function->second.callees.begin(), function->second.callees.end());
  }
  AddCallees(reached, kernel);
  SumInstructions(reached, kernel);
  kernel.set_code_digest(JointDigest(digests));
}

}  // namespace warpwatch
