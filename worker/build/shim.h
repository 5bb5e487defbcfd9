// The interface between the worker and warpwatch-nvcc, the shim that stands in for nvcc.
//
// The shim's first argument is the task's folder, which holds:
//
//   spec      the BuildSpec
//   compiler  the host compiler's path
//   stamp.h   a header that is included before every source
//   toolkit/  the variant's toolkit
//   source/   the snapshot
//   mixed/    if the variant has another toolkit's ptxas: the toolkit to use, from mix-toolkits
//   borrowed/ if the variant has another toolkit's libraries: links to them
//
// For each call the shim makes calls/N there, with "call" (a CompilerCall), "log" (nvcc's standard
// error), "times" (from nvcc --time), and nvcc's intermediate files.
#pragma once

#include "lib/text/text.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// The suite's arguments, followed by the variant's flags, with the variant's arch and host
// compiler in place of any others. Appending would not do: -arch adds to a -gencode.
v1::CompilerCall ApplyVariant(const Strings& arguments, const v1::BuildSpec& spec,
                              const std::string& host_compiler);

}  // namespace warpwatch
