#include "lib/codegen/call_graph.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "lib/codegen/bytes.h"

namespace warpwatch {
namespace {

// The section .nv.callgraph is a list of these pairs. A pair whose `symbol` is 0 starts one of the
// lists below, and its `value` says which.
struct CallGraphEntry {
  std::uint32_t symbol;
  std::int32_t value;
};

// `value` is the symbol that `symbol` calls.
constexpr std::int32_t kDirectCalls = -1;
// `symbol` has its address taken, and `value` identifies its prototype.
constexpr std::int32_t kAddressTaken = -2;
// `symbol` calls through a pointer, and `value` identifies the prototype.
constexpr std::int32_t kIndirectCalls = -3;

void AddMix(const v1::InstructionMix& part, v1::InstructionMix& sum) {
  const google::protobuf::Reflection& counts = *v1::InstructionMix::GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> kinds;
  counts.ListFields(part, &kinds);
  for (const google::protobuf::FieldDescriptor* kind : kinds)
    counts.SetUInt32(&sum, kind, counts.GetUInt32(sum, kind) + counts.GetUInt32(part, kind));
}

}  // namespace

void ReadCallees(const Elf& cubin, CallGraph& graph) {
  const auto section = std::ranges::find(cubin.sections(), ".nv.callgraph", &ElfSection::name);
  if (section == cubin.sections().end()) return;
  const std::vector<ElfSymbol> symbols = cubin.Symbols();
  const auto name_of = [&](std::size_t index) {
    return index < symbols.size() ? std::string(symbols[index].name) : std::string();
  };
  std::map<std::int32_t, std::set<std::string>> functions_by_prototype;
  std::int32_t list = 0;
  for (const CallGraphEntry& entry : ReadAll<CallGraphEntry>(section->bytes)) {
    const auto caller = graph.find(name_of(entry.symbol));
    if (entry.symbol == 0) {
      list = entry.value;
    } else if (list == kAddressTaken) {
      functions_by_prototype[entry.value].insert(name_of(entry.symbol));
    } else if (list == kDirectCalls && caller != graph.end()) {
      caller->second.callees.insert(name_of(static_cast<std::uint32_t>(entry.value)));
    } else if (list == kIndirectCalls && caller != graph.end()) {
      const std::set<std::string>& targets = functions_by_prototype[entry.value];
      caller->second.callees.insert(targets.begin(), targets.end());
    }
  }
}

Strings ReachableFrom(const std::string& kernel, const CallGraph& graph) {
  struct Visit {
    std::string name;
    bool callees_are_done = false;
  };
  Strings reached;
  std::set<std::string> seen;
  for (std::vector<Visit> pending = {{kernel}}; !pending.empty();) {
    const Visit visit = std::move(pending.back());
    pending.pop_back();
    if (visit.callees_are_done) {
      reached.push_back(visit.name);
    } else if (graph.contains(visit.name) && seen.insert(visit.name).second) {
      pending.push_back({visit.name, /*callees_are_done=*/true});
      for (const std::string& callee : graph.at(visit.name).callees) pending.push_back({callee});
    }
  }
  return reached;
}

std::uint32_t DeepestStack(const std::string& kernel, const CallGraph& graph) {
  std::map<std::string, std::uint32_t> stacks;
  for (const std::string& name : ReachableFrom(kernel, graph)) {
    const CubinFunction& function = graph.at(name);
    std::uint32_t deepest = 0;
    for (const std::string& callee : function.callees) deepest = std::max(deepest, stacks[callee]);
    stacks[name] = function.frame_bytes + deepest;
  }
  return stacks[kernel];
}

void SumInstructions(const CallGraph& graph, v1::CompiledKernel& kernel) {
  v1::Resources& resources = *kernel.mutable_resources();
  resources.clear_instructions();
  for (const std::string& name : ReachableFrom(kernel.mangled_name(), graph)) {
    if (const auto& own = graph.at(name).instructions)
      AddMix(*own, *resources.mutable_instructions());
  }
}

}  // namespace warpwatch
