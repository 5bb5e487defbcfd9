#include "worker/run/outcome.h"

#include <cuda.h>
#include <re2/re2.h>

#include <algorithm>

#include "lib/codegen/kernel_name.h"
#include "worker/tracer/sticky_errors.h"
#include "worker/tracer/trace_format.h"

namespace warpwatch {
namespace {

constexpr absl::Duration kDefaultRunTimeLimit = absl::Minutes(5);
constexpr std::size_t kShownOutputLines = 10;

std::string DescribeFault(std::uint32_t code) {
  const StickyError* known = FindStickyError(static_cast<int>(code));
  return fmt::format("a kernel was stopped by {} (CUDA error {})",
                     known != nullptr ? known->cause : "a fault", code);
}

bool SomeLineMatches(const std::string& output, const std::string& pattern) {
  const RE2 expression(pattern, RE2::Quiet);
  return std::ranges::any_of(Split(output, "\r\n"), [&](const std::string& line) {
    return RE2::PartialMatch(line, expression);
  });
}

// Returns "" if the process ran correctly. GPU errors are checked first, because they cause wrong
// exit statuses and wrong output.
std::string DescribeFailure(const v1::Benchmark& benchmark, const Exit& exit, const Trace& trace) {
  if (!trace.rejected.empty()) {
    const std::string& name = trace.rejected.front().mangled_name();
    return fmt::format("a launch of {} was rejected (CUDA error {})",
                       name == kUnknownKernelName ? "a kernel" : ShortName(ReadableName(name)),
                       trace.rejected.front().error());
  }
  if (trace.fault) return DescribeFault(*trace.fault);
  if (trace.gpu_unavailable && trace.samples.empty())
    return fmt::format("the GPU was unavailable (CUDA error {})",
                       static_cast<int>(CUDA_ERROR_DEVICE_UNAVAILABLE));
  if (trace.ended) return "";
  const v1::Check& check = benchmark.check();
  if (exit.timed_out || exit.status != check.exit_status()) {
    std::string failure = "it " + exit.Describe(TimeLimitOf(benchmark));
    if (!exit.timed_out && check.exit_status() != 0) {
      failure += fmt::format(", not {}", check.exit_status());
    }
    return failure;
  }
  const bool compares_printed_output = std::ranges::any_of(
      check.outputs(), [](const v1::OutputCheck& output) { return output.file().empty(); });
  if (exit.cut && compares_printed_output) {
    return "it printed too much to be checked; have the command write its output to a file";
  }
  if (!check.output_matches().empty() && !SomeLineMatches(exit.output, check.output_matches())) {
    return fmt::format("no line of its output matches \"{}\"", check.output_matches());
  }
  return "";
}

// CUPTI allows one client in a process. If the program is a second client, either its own CUPTI
// calls fail or it takes the tracer's records. A GPU error or a timeout has another cause.
bool ConflictsWithTracer(const Exit& exit, const Trace& trace, bool failed) {
  if (!trace.uses_cupti) return false;
  if (!trace.rejected.empty() || trace.fault || exit.timed_out) return false;
  return failed || trace.untimed_launches > 0 || !trace.error.empty();
}

}  // namespace

bool ReportsMetrics(const v1::Benchmark& benchmark) {
  return !benchmark.metrics().empty() || !benchmark.result_file().empty();
}

bool IsHostTimed(const v1::Benchmark& benchmark) {
  return ReportsMetrics(benchmark) || benchmark.untraced();
}

absl::Duration TimeLimitOf(const v1::Benchmark& benchmark) {
  return benchmark.has_timeout_seconds() ? absl::Seconds(benchmark.timeout_seconds())
                                         : kDefaultRunTimeLimit;
}

v1::VariantRun ClassifyRun(const v1::Benchmark& benchmark, const Exit& exit, const Trace& trace) {
  v1::VariantRun run;
  run.mutable_loaded_libraries()->Add(trace.libraries.begin(), trace.libraries.end());
  run.mutable_variables()->Add(trace.variables.begin(), trace.variables.end());
  const std::string failure = DescribeFailure(benchmark, exit, trace);
  const bool ptx_too_new =
      trace.rejected.empty() ? trace.ptx_too_new && !failure.empty()
                             : trace.rejected.front().error() == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  if (ptx_too_new) {
    run.set_outcome(v1::RUN_OUTCOME_UNSUPPORTED);
    run.set_reason("it has PTX that is too new for this driver");
  } else if (ConflictsWithTracer(exit, trace, !failure.empty())) {
    run.set_outcome(v1::RUN_OUTCOME_UNTRACED);
    run.set_reason("its kernels could not be timed: it uses CUPTI itself");
  } else if (!failure.empty()) {
    run.set_outcome(v1::RUN_OUTCOME_BROKEN);
    run.set_reason(failure);
    run.mutable_rejected_launches()->Add(trace.rejected.begin(), trace.rejected.end());
  } else if (!trace.error.empty()) {
    run.set_outcome(v1::RUN_OUTCOME_UNTRACED);
    run.set_reason("its kernels could not be timed: " + trace.error);
  } else {
    run.set_outcome(v1::RUN_OUTCOME_MEASURED);
    return run;
  }
  run.set_output(LastLines(exit.output, kShownOutputLines));
  return run;
}

void CheckLoadedDriver(const Trace& trace, const std::string& driver, v1::VariantRun& run) {
  for (const std::string& library : trace.libraries) {
    std::string loaded;
    if (!RE2::FullMatch(library, R"(libcuda\.so\.(\d+\.[\d.]+))", &loaded) || loaded == driver)
      continue;
    run.set_outcome(v1::RUN_OUTCOME_UNSUPPORTED);
    run.set_reason(fmt::format(
        "it loaded driver {} and not {}; its command or its RPATH overrides LD_LIBRARY_PATH",
        loaded, driver));
  }
}

}  // namespace warpwatch
