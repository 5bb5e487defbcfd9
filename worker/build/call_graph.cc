#include "worker/build/call_graph.h"

#include <re2/re2.h>

#include <cstdint>
#include <vector>

#include "lib/codegen/bytes.h"
#include "lib/codegen/elf.h"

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

std::set<std::string> ReachableFrom(const std::string& kernel, const CallGraph& graph) {
  std::set<std::string> reached;
  for (Strings pending = {kernel}; !pending.empty();) {
    const auto caller = graph.find(pending.back());
    pending.pop_back();
    if (caller == graph.end()) continue;
    for (const std::string& callee : caller->second) {
      if (callee != kernel && reached.insert(callee).second) pending.push_back(callee);
    }
  }
  return reached;
}

}  // namespace

CallGraph ReadCallGraph(std::string_view cubin) {
  const auto elf = Elf::Parse(cubin);
  if (!elf.ok()) return {};
  const auto section = std::ranges::find(elf->sections(), ".nv.callgraph", &ElfSection::name);
  if (section == elf->sections().end()) return {};
  const std::vector<ElfSymbol> symbols = elf->Symbols();
  const auto name_of = [&](std::size_t index) {
    return index < symbols.size() ? std::string(symbols[index].name) : std::string();
  };
  CallGraph graph;
  std::map<std::int32_t, std::set<std::string>> functions_by_prototype;
  std::int32_t list = 0;
  for (std::size_t at = 0; const auto entry = ReadAt<CallGraphEntry>(section->bytes, at);
       at += sizeof(CallGraphEntry)) {
    if (entry->symbol == 0) {
      list = entry->value;
    } else if (list == kDirectCalls) {
      graph[name_of(entry->symbol)].insert(name_of(static_cast<std::uint32_t>(entry->value)));
    } else if (list == kAddressTaken) {
      functions_by_prototype[entry->value].insert(name_of(entry->symbol));
    } else if (list == kIndirectCalls) {
      const std::set<std::string>& targets = functions_by_prototype[entry->value];
      graph[name_of(entry->symbol)].insert(targets.begin(), targets.end());
    }
  }
  return graph;
}

void FunctionFrames::AddLog(const std::string& log) {
  static const LazyRE2 kFrame = {R"(Function properties for (\S+)\s+(\d+) bytes stack frame, )"
                                 R"((\d+) bytes spill stores, (\d+) bytes spill loads)",
                                 RE2::Latin1};
  re2::StringPiece rest(log);
  std::string name;
  std::uint32_t stack = 0;
  std::uint32_t stores = 0;
  std::uint32_t loads = 0;
  while (RE2::FindAndConsume(&rest, *kFrame, &name, &stack, &stores, &loads)) {
    v1::CalledFunction& frame = frames_[name];
    frame.set_mangled_name(ValidText(name));
    frame.set_stack_bytes(stack);
    frame.set_spill_store_bytes(stores);
    frame.set_spill_load_bytes(loads);
  }
}

void FunctionFrames::SetCallees(const CallGraph& graph, v1::CompiledKernel& kernel) const {
  v1::Resources& resources = *kernel.mutable_resources();
  if (!resources.has_spill_store_bytes()) return;
  std::uint32_t stores = resources.spill_store_bytes();
  std::uint32_t loads = resources.spill_load_bytes();
  for (const v1::CalledFunction& former : kernel.callees()) {
    stores -= former.spill_store_bytes();
    loads -= former.spill_load_bytes();
  }
  kernel.clear_callees();
  for (const std::string& name : ReachableFrom(kernel.mangled_name(), graph)) {
    const auto found = frames_.find(name);
    // Spills are kept in the stack frame, so a function without one has none.
    if (found == frames_.end() || found->second.stack_bytes() == 0) continue;
    *kernel.add_callees() = found->second;
    stores += found->second.spill_store_bytes();
    loads += found->second.spill_load_bytes();
  }
  resources.set_spill_store_bytes(stores);
  resources.set_spill_load_bytes(loads);
}

}  // namespace warpwatch
