#include "worker/daemon/slot.h"

#include <spdlog/spdlog.h>

#include <memory>

#include "lib/suite/limits.h"
#include "worker/build/build.h"
#include "worker/run/measure.h"
#include "worker/task/retry.h"

namespace warpwatch {
namespace {

// The room that a FinishTaskRequest needs besides its result.
constexpr int kReportOverheadBytes = 1024;

FilesystemView ViewForTask(const WorkerSettings& settings, const v1::Inventory& inventory,
                           const v1::TaskSpec& spec, const fs::path& inputs) {
  FilesystemView view = MakeFilesystemView(inventory, settings.home, settings.shared);
  ShareMentionedTmpFolders(spec.DebugString(), view);
  view.shared.insert(inputs);
  // Tasks must not reach the server's socket.
  constexpr std::string_view kUnixScheme = "unix:";
  if (settings.server.starts_with(kUnixScheme)) {
    view.hidden.insert(RealPath(settings.server.substr(kUnixScheme.size())).parent_path());
  }
  view.hidden.erase("/");
  return view;
}

absl::StatusOr<v1::TaskResult> PerformTask(const Slot& slot, const v1::TaskSpec& spec,
                                           Attempt& attempt) {
  ASSIGN_OR_RETURN(const ScratchFolder scratch, ScratchFolder::In(slot.folder));
  const fs::path folder = RealPath(scratch.path()) / "task";
  const fs::path inputs = RealPath(scratch.path()) / "inputs";
  RETURN_IF_ERROR(MakeFolder(folder));
  RETURN_IF_ERROR(MakeFolder(inputs));
  const auto inventory = slot.session.inventory();
  const WorkerSettings& settings = slot.settings;
  const Sandbox sandbox(folder, ViewForTask(settings, *inventory, spec, inputs), settings.quota);
  const Connection farm = slot.farm.ForAttempt(attempt.Held().token());
  const BlobCache blobs(farm, settings.home / "cache/blobs");
  const TaskContext context{.farm = farm,
                            .blobs = blobs,
                            .inventory = *inventory,
                            .load = slot.load,
                            .attempt = attempt,
                            .cache = settings.home / "cache",
                            .folder = folder,
                            .inputs = inputs,
                            .sandbox = sandbox};
  v1::TaskResult result;
  if (spec.has_build()) {
    ASSIGN_OR_RETURN(*result.mutable_build(), Build(spec.build(), context));
  } else if (spec.has_run() && slot.gpu) {
    ASSIGN_OR_RETURN(*result.mutable_run(), Measure(spec.run(), *slot.gpu, slot.gpus, context));
  } else {
    return Failure("this worker does not know this kind of task");
  }
  if (std::cmp_greater(result.ByteSizeLong(), kMaxRequestBytes - kReportOverheadBytes))
    return Failure("its result exceeds the limit of {} MiB", kMaxRequestBytes >> 20);
  return result;
}

absl::Status SendReport(const Slot& slot, const v1::FinishTaskRequest& report, Attempt& attempt) {
  const std::stop_token stop = attempt.stop_token();
  if (!stop.stop_requested()) {
    const absl::Status answer = RetryWhileUnavailable(stop, [&] {
      attempt.SendLog(slot.farm);
      return slot.farm.Call(report, stop, TimeLimitToSend(report)).status();
    });
    if (!stop.stop_requested() || IsFinalAnswer(answer)) return answer;
  }
  // The worker may be exiting, so a stopped attempt gets one short try.
  attempt.SendLog(slot.farm);
  return slot.farm.Call(report, /*stop=*/{}, absl::Seconds(5)).status();
}

std::string DescribeReport(const v1::FinishTaskRequest& report) {
  if (report.released()) return "was stopped";
  if (report.has_farm_error()) return "failed: " + report.farm_error();
  return "is done";
}

void HandleAssignment(const Slot& slot, const v1::Assignment& assignment,
                      const std::stop_token& stop) {
  const std::shared_ptr<Attempt> attempt = slot.session.AddAttempt(assignment.token());
  const std::stop_callback on_stop(stop, [&] { attempt->Stop(); });
  spdlog::info("task {} starts", assignment.task());
  absl::StatusOr<v1::TaskResult> result = PerformTask(slot, assignment.spec(), *attempt);
  // A GPU's failure must not be mistaken for the program's.
  if (slot.gpu && !attempt->stop_token().stop_requested()) {
    const std::string reason =
        slot.availability.CheckGpuAfterTask(slot.gpu->uuid(), assignment.task(), result);
    if (!reason.empty()) result = Failure("its GPU is taken out of service: {}", reason);
  }

  v1::FinishTaskRequest report;
  report.set_token(assignment.token());
  if (result.ok()) {
    *report.mutable_result() = *std::move(result);
    slot.session.spool().Save(report);
  } else if (attempt->stop_token().stop_requested()) {
    report.set_released(true);
  } else {
    report.set_farm_error(ValidText(Message(result.status())));
    attempt->Log(fmt::format("The worker failed: {}\n", report.farm_error()));
  }
  const absl::Status answer = SendReport(slot, report, *attempt);
  if (IsFinalAnswer(answer)) {
    slot.session.spool().Remove(assignment.token());
    if (!answer.ok() && report.has_result()) {
      report.set_farm_error("its result was refused: " + ValidText(Message(answer)));
      SendReport(slot, report, *attempt).IgnoreError();
    }
  }
  slot.session.RemoveAttempt(assignment.token());
  spdlog::info("task {} {}", assignment.task(), DescribeReport(report));
}

void ReleaseAssignment(const Slot& slot, const v1::Assignment& assignment) {
  v1::FinishTaskRequest release;
  release.set_token(assignment.token());
  release.set_released(true);
  slot.farm.Call(release, {}, absl::Seconds(5)).IgnoreError();
}

}  // namespace

void RunSlot(const Slot& slot, const std::stop_token& stop) {
  v1::ClaimTaskRequest request;
  *request.mutable_worker() = slot.session.identity();
  if (slot.gpu) request.set_gpu_uuid(slot.gpu->uuid());
  while (!stop.stop_requested() && !slot.availability.shutting_down()) {
    std::stop_source waiting;
    const std::stop_callback on_stop(stop, [&] { waiting.request_stop(); });
    const std::stop_callback on_drain(slot.availability.drain_token(),
                                      [&] { waiting.request_stop(); });
    if (!slot.availability.CanTakeTask(request.gpu_uuid())) {
      InterruptibleSleep(stop);
      continue;
    }
    const auto claim = slot.farm.Call(request, waiting.get_token(), absl::Seconds(40));
    if (!claim.ok()) {
      // The heartbeat logs connection errors, and registers again if necessary.
      InterruptibleSleep(stop);
      continue;
    }
    if (!claim->has_assignment()) continue;
    // The claim is a long poll, so the slot may have become unavailable while it waited.
    if (slot.availability.CanTakeTask(request.gpu_uuid())) {
      HandleAssignment(slot, claim->assignment(), stop);
    } else {
      ReleaseAssignment(slot, claim->assignment());
    }
  }
}

}  // namespace warpwatch
