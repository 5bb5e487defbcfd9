#include "worker/run/trace.h"

#include <cuda.h>
#include <google/protobuf/util/json_util.h>

#include <filesystem>
#include <span>

namespace warpwatch {
namespace {

constexpr std::size_t kShapeFields = 7;
// REGISTERS to MAX in a "kernel" line.
constexpr std::size_t kStatisticsFields = 9;

// A program can write anything to its trace folder, so a field that is not a number from 0 to
// `max` is read as 0.
double ParseField(const std::string& field, double max = 1e18) {
  const double number = ParseNumber(field).value_or(0);
  return number >= 0 && number <= max ? number : 0;
}

std::uint32_t ParseUint32Field(const std::string& field) {
  return static_cast<std::uint32_t>(ParseField(field, UINT32_MAX));
}

v1::LaunchShape ParseShape(std::span<const std::string> fields) {
  v1::LaunchShape shape;
  // The fields are the grid's x, y and z, the block's x, y and z, and the dynamic shared memory.
  for (std::size_t axis = 0; axis < 3; ++axis) {
    shape.add_grid(ParseUint32Field(fields[axis]));
    shape.add_block(ParseUint32Field(fields[3 + axis]));
  }
  shape.set_dynamic_shared_bytes(ParseUint32Field(fields[6]));
  return shape;
}

v1::Sample ParseSample(std::span<const std::string> fields) {
  v1::Sample sample;
  *sample.mutable_shape() = ParseShape(fields);
  fields = fields.subspan(kShapeFields);
  sample.set_registers(ParseUint32Field(fields[0]));
  sample.set_shared_bytes(ParseUint32Field(fields[1]));
  sample.set_count(static_cast<std::uint64_t>(ParseField(fields[2])));
  sample.set_sum_ns(ParseField(fields[3]));
  sample.set_min_ns(ParseField(fields[4]));
  sample.set_p10_ns(ParseField(fields[5]));
  sample.set_median_ns(ParseField(fields[6]));
  sample.set_p90_ns(ParseField(fields[7]));
  sample.set_max_ns(ParseField(fields[8]));
  return sample;
}

void AddBand(std::span<const std::string> fields, v1::Sample& sample) {
  v1::LaunchBand band;
  band.set_count(static_cast<std::uint64_t>(ParseField(fields[0])));
  band.set_sum_ns(ParseField(fields[1]));
  // A shape of zeros stands for many, so it identifies no launch.
  if (sample.shape().grid(0) != 0) {
    for (const std::string& field : fields.subspan(2)) band.add_ordinals(ParseUint32Field(field));
  }
  if (band.count() > 0 && band.sum_ns() > 0) *sample.add_bands() = std::move(band);
}

// The lines that a TracerPlan calls for.
void ParsePlannedLine(std::span<const std::string> fields, int process, Trace& trace) {
  const std::string& kind = fields[0];
  if (kind == "band" && fields.size() >= 3 && !trace.samples.empty()) {
    AddBand(fields.subspan(1), trace.samples.back().sample);
  } else if (kind == "replayed" && fields.size() >= 3) {
    v1::ReplayedLaunch launch;
    if (google::protobuf::util::JsonStringToMessage(fields[2], &launch).ok())
      trace.replayed[ParseUint32Field(fields[1])] = std::move(launch);
  } else if (kind == "obstacle" && fields.size() >= 4) {
    trace.obstacles.push_back({fields[1], ParseUint32Field(fields[2]), ObstacleNamed(fields[3]),
                               /*of_referee=*/fields.size() > 4});
  } else if (kind == "program") {
    trace.programs.insert(fields[1]);
  } else if (kind == "module") {
    trace.modules.insert(fields[1]);
  } else if (kind == "assembled" && fields.size() >= 3) {
    trace.assembled[fields[1]] = fields[2];
  } else if (kind == "first") {
    trace.first_launches.push_back(fields[1]);
  } else if (kind == "loading") {
    trace.loading_seconds += ParseField(fields[1]) / 1e9;
  } else if (kind == "ended") {
    trace.ended = {process, static_cast<std::uint64_t>(ParseField(fields[1])),
                   /*because_quiet=*/fields.size() > 2};
  }
}

// `process` is the number of the process whose file this is.
void ParseTraceLine(std::span<const std::string> fields, int& process, Trace& trace) {
  if (fields.size() < 2) return;
  const std::string& kind = fields[0];
  if (kind == "process") {
    process = static_cast<int>(ParseField(fields[1], INT32_MAX));
  } else if (kind == "kernel" && fields.size() >= 2 + kShapeFields + kStatisticsFields) {
    trace.samples.push_back({fields[1], ParseSample(fields.subspan(2))});
    trace.samples.back().sample.set_process(process);
  } else if (kind == "rejected" && fields.size() >= 3) {
    v1::RejectedLaunch& launch = trace.rejected.emplace_back();
    launch.set_error(ParseUint32Field(fields[1]));
    launch.set_mangled_name(fields[2]);
    if (fields.size() >= 3 + kShapeFields) *launch.mutable_shape() = ParseShape(fields.subspan(3));
  } else if (kind == "fault") {
    trace.fault = ParseUint32Field(fields[1]);
  } else if (kind == "denied") {
    const std::uint32_t error = ParseUint32Field(fields[1]);
    if (error == CUDA_ERROR_DEVICE_UNAVAILABLE) trace.gpu_unavailable = true;
    if (error == CUDA_ERROR_OUT_OF_MEMORY) trace.out_of_memory = true;
    if (error == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) trace.ptx_too_new = true;
  } else if (kind == "library") {
    trace.libraries.insert(fields[1]);
  } else if (kind == "variable") {
    trace.variables.insert(fields[1]);
  } else if (kind == "cupti") {
    trace.uses_cupti = true;
    trace.program_cuptis.insert(std::filesystem::path(fields[1]).filename());
  } else if (kind == "rival") {
    trace.uses_cupti = true;
  } else if (kind == "error") {
    trace.error = fields[1];
  } else if (kind == "end") {
    trace.untimed_launches += static_cast<std::uint64_t>(ParseField(fields[1]));
  } else {
    ParsePlannedLine(fields, process, trace);
  }
}

}  // namespace

Trace ParseTrace(const Strings& files) {
  Trace trace;
  bool complete = true;
  for (const std::string& file : files) {
    const Strings lines = Split(ValidText(file), "\n");
    int process = 0;
    for (const std::string& line : lines) ParseTraceLine(Split(line, "\t"), process, trace);
    // A process that launched nothing, as a compiler's helper does, has nothing to lose.
    const bool stayed_idle =
        std::ranges::count(lines, "idle\t") > 0 && std::ranges::count(lines, "launching\t") == 0;
    complete &= stayed_idle || (!lines.empty() && lines.back().starts_with("end\t"));
  }
  // When one process ends the program, its siblings are killed.
  if (!complete && !trace.ended && trace.error.empty())
    trace.error = "a process ended without running its exit handlers, as _exit does";
  return trace;
}

}  // namespace warpwatch
