// Counts the stack frames and spills of device functions towards the kernels that call them.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// ptxas may compile a copy of a function for its callers in the same file, and name it "NAME$1".
std::string WithoutCloneSuffix(std::string mangled_name);

// Lists the function among the kernel's callees, and adds its spills to the kernel's. The kernel's
// stack is left as it is, since the tools report it with the callees' frames included.
void AddCallee(const v1::CalledFunction& function, v1::CompiledKernel& kernel);

// Undoes each AddCallee.
void RemoveCallees(v1::CompiledKernel& kernel);

// A log has no call graph. But a kernel's cumulative stack is its own frame plus the frames along
// its deepest chain of calls, so the sizes of the frames can show which functions it calls.
class CalleeFinder {
 public:
  void AddFunction(const v1::CalledFunction& function);

  // Adds the functions whose frames add up to `callee_stack_bytes`. Unless exactly one set of
  // functions does, it adds a single callee with that stack and an empty name.
  void AddCalleesTo(v1::CompiledKernel& kernel, std::uint32_t callee_stack_bytes) const;

 private:
  struct SmallerFrame {
    bool operator()(const v1::CalledFunction& a, const v1::CalledFunction& b) const;
  };

  std::set<v1::CalledFunction, SmallerFrame> functions_;
};

}  // namespace warpwatch
