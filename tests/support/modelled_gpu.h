// Makes up the traces of a program that nvcc really built, from its kernels' register counts. Each
// kernel is launched 20 times, in 4096 blocks of 256 threads, and takes 15% longer if it has more
// than 32 registers. These words in a kernel's name change that:
//
//   steady   its time does not depend on its registers
//   fussy    its output does
//   slight   it takes only 1.7% longer
//   greedy   it takes 5% less
//   unused   it is not launched
#pragma once

#include "lib/codegen/compiled_file.h"
#include "lib/codegen/cubin.h"
#include "lib/files/files.h"
#include "worker/tracer/tracer_plan.h"

namespace warpwatch {

class ModelledGpu {
 public:
  // Writes the trace of one process of the program, which is in the task's source/.
  absl::Status Trace(const fs::path& trace_folder, const std::string& program,
                     const TracerPlan& plan) {
    const fs::path task_folder = trace_folder.parent_path();
    std::string trace = "begin\nprocess\t0\n";
    if (plan.kernels.empty()) RETURN_IF_ERROR(AddWholeRun(task_folder / "source" / program, trace));
    for (const KernelPlan& kernel : plan.kernels) {
      RETURN_IF_ERROR(AddReplays(kernel, trace));
      if (kernel.capture.folder.empty()) continue;
      const char* tracking = kernel.capture.tracker.empty() ? "untracked\n" : "";
      RETURN_IF_ERROR(WriteFile(task_folder / "capture/launch.txt",
                                fmt::format("shape 4096 1 1 256 1 1 0\n{}", tracking)));
      RETURN_IF_ERROR(WriteFile(task_folder / "capture/memory.bin", "data"));
    }
    return WriteFile(trace_folder / "trace", trace + "end\t0\n");
  }

 private:
  static bool Says(const v1::CompiledKernel& kernel, const char* word) {
    return kernel.mangled_name().find(word) != std::string::npos;
  }

  static bool IsLean(const v1::CompiledKernel& kernel) {
    return kernel.resources().registers() <= 32;
  }

  double DurationOf(const v1::CompiledKernel& kernel) {
    const double noise = 0.0001 * static_cast<double>(readings_++ % 7);
    double with_many_registers = Says(kernel, "slight") ? 101.7e3 : 115e3;
    if (Says(kernel, "greedy")) with_many_registers = 95e3;
    return (IsLean(kernel) || Says(kernel, "steady") ? 100e3 : with_many_registers) * (1 + noise);
  }

  absl::Status AddWholeRun(const fs::path& program, std::string& trace) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(program));
    ASSIGN_OR_RETURN(KernelsByArch kernels, ReadCompiledFile(bytes));
    for (const v1::CompiledKernel& kernel : kernels["sm_90"].kernels()) {
      if (Says(kernel, "unused")) continue;
      const double ns = DurationOf(kernel);
      trace += fmt::format(
          "kernel\t{0}\t4096\t1\t1\t256\t1\t1\t0\t{1}\t0\t20\t{2}\t{3}\t{3}\t{3}\t{3}\t{3}\n"
          "band\t20\t{2}\t0\t1\t2\t3\n",
          kernel.mangled_name(), kernel.resources().registers(), 20 * ns, ns);
    }
    return absl::OkStatus();
  }

  absl::Status AddReplays(const KernelPlan& plan, std::string& trace) {
    std::vector<v1::CompiledKernel> builds;
    for (const BuildPlan& build : plan.builds) {
      ASSIGN_OR_RETURN(const std::string bytes, ReadFile(build.cubin));
      ASSIGN_OR_RETURN(auto kernels, ReadCubin(bytes));
      builds.push_back(kernels[build.name]);
    }
    for (const LaunchPlan& launch : plan.launches) {
      LaunchReport report{.control_ns = DurationOf(builds[0]),
                          .compared_outputs = launch.compare_outputs,
                          .changed_memory = true};
      for (std::size_t i = 0; i < builds.size(); ++i) {
        BuildReport& build = report.builds.emplace_back(BuildReport{plan.builds[i].variant});
        while (build.load_ns.size() < launch.loads) build.load_ns.push_back(DurationOf(builds[i]));
        if (Says(builds[i], "fussy") && IsLean(builds[i]) != IsLean(builds[0]))
          build.differences.push_back(
              {.argument = 1, .type = "f32", .elements = 9, .largest_error = 1});
      }
      trace += fmt::format("replayed\t{}\t{}\n", launch.id, ReportToJson(report));
    }
    return absl::OkStatus();
  }

  int readings_ = 0;
};

// The body of a kernel that takes `float* x`, and needs about that many registers.
inline std::string BodyWithRegisters(const std::string& count) {
  return fmt::format(R"({{
  float v[{0}];
  _Pragma("unroll") for (int k = 0; k < {0}; ++k) v[k] = x[threadIdx.x + k * 256];
  _Pragma("unroll 1") for (int round = 0; round < x[0]; ++round) {{
    _Pragma("unroll") for (int k = 0; k < {0}; ++k) v[k] += v[(k + 1) % {0}] * 0.5f;
  }}
  _Pragma("unroll") for (int k = 0; k < {0}; ++k) x[threadIdx.x + k * 256] = v[k];
}}
)",
                     count);
}

// A main that has the model trace the program of that name.
inline std::string ModelledMain(const std::string& program) {
  return fmt::format("#include <cstdio>\nint main() {{ std::puts(\"modelled {}\"); }}\n", program);
}

}  // namespace warpwatch
