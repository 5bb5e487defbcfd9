// Under separate compilation, a kernel and the functions that it calls may be compiled by different
// nvcc calls. This joins them, so that the functions' spills count towards the kernel's.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// For each function in a cubin, the functions that it may call. Names are mangled.
using CallGraph = std::map<std::string, std::set<std::string>>;

// Empty if the bytes are not a cubin.
CallGraph ReadCallGraph(std::string_view cubin);

// The stack frames and spills of the functions that a build has compiled so far.
class FunctionFrames {
 public:
  // Reads nvcc's standard error. A function that is compiled again replaces the earlier one.
  void AddLog(const std::string& log);

  // Replaces the kernel's callees, and their share of its spills, by the functions that it reaches
  // in `graph`. The stack is left alone, because the linker's figure includes the callees.
  void SetCallees(const CallGraph& graph, v1::CompiledKernel& kernel) const;

 private:
  std::map<std::string, v1::CalledFunction> frames_;
};

}  // namespace warpwatch
