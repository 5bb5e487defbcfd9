// Reads the nvcc calls that the shim recorded during a build.
#pragma once

#include <string>
#include <vector>

#include "lib/blobs/tree.h"
#include "lib/text/text.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

struct RecordedCall {
  // The folder calls/N, which worker/build/shim.h describes.
  fs::path folder;
  v1::CompilerCall call;
  // Paths are relative to the snapshot. A call that only links has no sources, and one without -o
  // has no output. A call that assembles an earlier call's PTX has that call's sources and output.
  Strings sources;
  std::string output;
  // As DeviceOutputExtension gives it.
  std::string device_extension;

  // The call's PTX and cubins, unless it is for other archs.
  std::vector<fs::path> DeviceCodeFiles() const;
};

using RecordedCalls = std::vector<RecordedCall>;

// The calls in the order in which they began, except those that only test the compiler.
RecordedCalls ListCalls(const fs::path& task_folder);

// Adds the calls, their times and their warnings to `result`, and their arguments, PTX, cubins and
// logs to `artifact`.
void AddCalls(const RecordedCalls& calls, v1::BuildResult& result, FileMap& artifact);

// Adds a finding for each source that no call could compile, in a build that succeeded all the
// same.
void ReportFailedCalls(const RecordedCalls& calls, v1::BuildResult& result);

// Adds a finding if the calls in `result` named archs that the toolkit cannot build for.
void ReportDroppedArchs(const v1::Toolkit& toolkit, v1::BuildResult& result);

}  // namespace warpwatch
