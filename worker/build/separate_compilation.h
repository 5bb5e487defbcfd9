// Under separate compilation, a kernel and the functions that it calls may be compiled by different
// nvcc calls, and linked by any number of others. This joins what each call says of a kernel.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "lib/codegen/call_graph.h"
#include "worker/build/calls.h"

namespace warpwatch {

struct BuiltKernel {
  v1::CompiledKernel compiled;
  // The output of the call that compiled the kernel.
  std::string output;
  // Whether the kernel is in a cubin, fatbin or PTX file, which a program can load at run time.
  bool in_module = false;
};

// A kernel as one call reports it.
struct ReportedKernel {
  BuiltKernel built;
  const RecordedCall* call = nullptr;
  // The functions of the cubin that holds the kernel. It is null if the kernel's callees are
  // embedded in it, and so already part of its figures.
  std::shared_ptr<const CallGraph> graph;
  bool is_relocatable = false;
};

class KernelJoiner {
 public:
  // Reads the device functions' spills from nvcc's standard error.
  void AddLog(const std::string& log);
  // The functions of a relocatable cubin, which the kernels of any other may call.
  void AddRelocatable(const CallGraph& graph);
  void AddCompiled(ReportedKernel compiled);
  void AddLinked(const ReportedKernel& linked);

  // A kernel that was linked into several programs gets the figures of its worst link. One that was
  // never linked, as in a static library, is joined with the functions that the build compiled.
  std::vector<BuiltKernel> Finish() &&;

 private:
  struct Compilation {
    ReportedKernel reported;
    // The kernel as each link left it.
    std::vector<v1::CompiledKernel> links;
  };

  std::vector<Compilation*> OriginsOf(const ReportedKernel& linked);
  void AddCallees(const CallGraph& graph, v1::CompiledKernel& kernel) const;
  void JoinUnlinked(const CallGraph& own, v1::CompiledKernel& kernel) const;

  std::vector<Compilation> compilations_;
  // Indexes into `compilations_` of the kernels that a link may take up, by mangled name.
  std::map<std::string, std::vector<std::size_t>> linkable_;
  CallGraph relocatable_;
  // By mangled name and frame size, since two programs may define one name differently.
  std::map<std::pair<std::string, std::uint32_t>, v1::Resources> frames_;
};

}  // namespace warpwatch
