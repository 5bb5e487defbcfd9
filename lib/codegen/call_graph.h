// Which functions a kernel calls, and what they add to its stack and instructions.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "lib/codegen/elf.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// A kernel or device function that has a code section of its own. Without separate compilation,
// device functions have none: ptxas embeds a copy in each kernel that calls them or takes their
// address.
struct CubinFunction {
  std::string arch;
  // These two leave out the callees.
  std::uint32_t frame_bytes = 0;
  std::optional<v1::InstructionMix> instructions;
  // In relocatable code, a callee may be defined in another cubin.
  std::set<std::string> callees;
  // A digest of the device functions and constants of the function's cubin.
  std::string module_digest;
  bool is_kernel = false;
  // Whether the kernel's stack is known with its callees. It is not in relocatable code, nor where
  // the linker found recursion.
  bool has_cumulative_stack = false;
  // False for a kernel that only takes the addresses of the functions embedded in it.
  bool may_call_embedded = true;
};

// By mangled name.
using CallGraph = std::map<std::string, CubinFunction>;

// Fills in the callees of the functions that `graph` has. A call through a pointer may reach any
// function of the same prototype whose address is taken.
void ReadCallees(const Elf& cubin, CallGraph& graph);

// The kernel and the functions in `graph` that it reaches. Apart from recursion, each function
// comes before its callers.
Strings ReachableFrom(const std::string& kernel, const CallGraph& graph);

// The sum of the frames along the kernel's deepest chain of calls, with one level of recursion.
std::uint32_t DeepestStack(const std::string& kernel, const CallGraph& graph);

// Sets the kernel's instruction mix to that of all the code that it reaches.
void SumInstructions(const CallGraph& graph, v1::CompiledKernel& kernel);

}  // namespace warpwatch
