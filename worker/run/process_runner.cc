#include "worker/run/process_runner.h"

#include <absl/time/clock.h>
#include <google/protobuf/util/time_util.h>

namespace warpwatch {

absl::StatusOr<Exit> ProcessRunner::Run(const Command& command, const std::string& label,
                                        const std::string& title, v1::ProcessRecord& process) {
  absl::StatusOr<Exit> exit;
  health_.Monitor(process, [&] {
    context_.attempt.SetProgress(title);
    context_.attempt.Log(fmt::format("[{}, {}{}] $ {}\n", label, title,
                                     process.untraced() ? ", untraced" : "", benchmark_.command()));
    *process.mutable_start_time() =
        google::protobuf::util::TimeUtil::NanosecondsToTimestamp(absl::GetCurrentTimeNanos());
    exit = gpus_.RunOnGpu(command, context_.attempt.stop_token());
  });
  RETURN_IF_ERROR(exit);
  context_.sandbox.RemoveUnsafeFiles();
  // A failure of bubblewrap itself is the worker's failure, not the benchmark's.
  if (exit->output.starts_with("bwrap: ")) return Failure("{}", FirstLines(exit->output, 1));
  process.set_wall_seconds(absl::ToDoubleSeconds(exit->elapsed));
  spent_seconds_ += process.wall_seconds();
  return exit;
}

}  // namespace warpwatch
