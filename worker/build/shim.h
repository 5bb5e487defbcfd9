// The interface between the worker and warpwatch-nvcc, the shim that stands in for nvcc.
//
// The shim's first argument is the task's folder, which holds:
//
//   spec      the BuildSpec
//   compiler  the host compiler's path
//   archs     the archs that the toolkit supports, one on each line
//   stamp.h   a header that is included before every source
//   toolkit/  the variant's toolkit
//   source/   the snapshot
//   mixed/    if the variant has another toolkit's ptxas: the toolkit to use, from mix-toolkits
//   borrowed/ if the variant has another toolkit's libraries: links to them
//
// For each call the shim makes calls/N there, with "call" (a CompilerCall), "log" (nvcc's standard
// error), "times" (from nvcc --time), "cpu" (from the shell's `times`), an empty "failed" if nvcc
// failed, nvcc's intermediate files, and copies of any PTX or cubin that is the call's input or
// output.
#pragma once

#include <string>

#include "lib/text/text.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// The shim sets this variable for nvcc, so that the stand-in for ptxas can tell nvcc's own calls
// from the build's.
inline constexpr char kInsideShimVariable[] = "WARPWATCH_INSIDE_SHIM";

// The suite's arguments, followed by the variant's flags, with the variant's host compiler in place
// of any other, and with only the variant's arch. `supported_archs` are those of the toolkit.
v1::CompilerCall ApplyVariant(const Strings& arguments, const v1::BuildSpec& spec,
                              const std::string& host_compiler, const Strings& supported_archs);

// Adds to the arguments the options that nvcc would read from options files, NVCC_PREPEND_FLAGS and
// NVCC_APPEND_FLAGS, where they include one that the shim acts on. Such a variable is unset.
Strings GatherArguments(const Strings& arguments);

}  // namespace warpwatch
