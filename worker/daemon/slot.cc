#include "worker/daemon/slot.h"

#include <spdlog/spdlog.h>

#include <memory>
#include "lib/suite/limits.h"
#include "worker/build/build.h"
#include "worker/run/measure.h"
#include "worker/task/patience.h"

namespace warpwatch {
namespace {

absl::StatusOr<v1::TaskResult> Perform(const Slot& slot, const v1::TaskSpec& spec,
                                       Attempt& attempt) {
  ASSIGN_OR_RETURN(const ScratchFolder scratch, ScratchFolder::In(slot.folder));
  const fs::path folder = RealPath(scratch.path()) / "task",
                 inputs = RealPath(scratch.path()) / "inputs";
  for (const fs::path& made : {folder, inputs}) RETURN_IF_ERROR(MakeFolder(made));
  const auto inventory = slot.membership.inventory();
  const WorkerSettings& settings = slot.settings;
  View view = ViewOf(*inventory, settings.home, settings.shared);
  ShareNamedTemporaries(spec.DebugString(), view);
  view.shared.insert(inputs);
  if (settings.server.starts_with("unix:"))
    view.hidden.insert(RealPath(settings.server.substr(5)).parent_path());
  view.hidden.erase("/");
  const Sandbox sandbox(folder, std::move(view), settings.quota);
  const Connection farm = slot.farm.ForAttempt(attempt.Held().token());
  const BlobCache blobs(farm, settings.home / "cache/blobs");
  const Workplace place{farm,   blobs,  *inventory, slot.load, attempt, settings.home / "cache",
                        folder, inputs, sandbox};
  v1::TaskResult result;
  if (spec.has_build()) {
    ASSIGN_OR_RETURN(*result.mutable_build(), Build(spec.build(), place));
  } else if (spec.has_run() && slot.gpu) {
    ASSIGN_OR_RETURN(*result.mutable_run(), Measure(spec.run(), *slot.gpu, slot.gpus, place));
  } else {
    return Failure("this worker does not know this kind of task");
  }
  if (std::cmp_greater(result.ByteSizeLong(), kMostRequestBytes - 1024))
    return Failure("its result is past the limit of {} MiB", kMostRequestBytes >> 20);
  return result;
}

absl::Status Report(const Slot& slot, const v1::FinishTaskRequest& report, Attempt& attempt) {
  const std::stop_token stop = attempt.stop_token();
  return Patiently(stop, [&] {
    attempt.SendLog(slot.farm);
    const absl::Duration time_limit = stop.stop_requested() ? absl::Seconds(5) : absl::Minutes(2);
    return slot.farm.Call(report, {}, time_limit).status();
  });
}

void Handle(const Slot& slot, const v1::Assignment& assignment, const std::stop_token& stop) {
  const std::shared_ptr<Attempt> attempt = slot.membership.Hold(assignment.token());
  const std::stop_callback on_stop(stop, [&] { attempt->Stop(); });
  spdlog::info("task {} starts", assignment.task());
  absl::StatusOr<v1::TaskResult> result = Perform(slot, assignment.spec(), *attempt);
  // A GPU's failure must not be taken for the program's.
  if (slot.gpu && !attempt->stop_token().stop_requested()) {
    if (const std::string why = slot.duty.JudgeGpu(slot.gpu->uuid(), assignment.task(), result);
        !why.empty())
      result = Failure("its GPU is taken out of service: {}", why);
  }

  v1::FinishTaskRequest report;
  report.set_token(assignment.token());
  if (result.ok()) {
    *report.mutable_result() = *std::move(result);
    slot.membership.Keep(report);
  } else if (attempt->stop_token().stop_requested()) {
    report.set_released(true);
  } else {
    report.set_farm_error(ValidText(Message(result.status())));
    attempt->Log(fmt::format("The worker failed: {}\n", report.farm_error()));
  }
  absl::Status reported = Report(slot, report, *attempt);
  const bool answered = IsFinal(reported);
  if (answered) slot.membership.Forget(assignment.token());
  if (answered && !reported.ok() && report.has_result()) {
    report.set_farm_error("its result was refused: " + ValidText(Message(reported)));
    reported = Report(slot, report, *attempt);
  }
  slot.membership.Drop(assignment.token());
  spdlog::info("task {} {}", assignment.task(),
               report.released()         ? "was stopped"
               : report.has_farm_error() ? "failed: " + report.farm_error()
                                         : "is done");
}

}  // namespace

void Serve(const Slot& slot, const std::stop_token& stop) {
  v1::ClaimTaskRequest request;
  *request.mutable_worker() = slot.membership.session();
  if (slot.gpu) request.set_gpu_uuid(slot.gpu->uuid());
  while (!stop.stop_requested() && !slot.duty.retiring()) {
    std::stop_source waiting;
    const std::stop_callback on_stop(stop, [&] { waiting.request_stop(); });
    const std::stop_callback on_drain(slot.duty.shift(), [&] { waiting.request_stop(); });
    const auto claim = slot.duty.MayWork(request.gpu_uuid())
                           ? slot.farm.Call(request, waiting.get_token(), absl::Seconds(40))
                           : absl::UnavailableError("");
    if (!claim.ok()) {
      Pause(stop);  // The heartbeat reports any trouble, and mends what it can.
    } else if (claim->has_assignment() && slot.duty.MayWork(request.gpu_uuid())) {
      Handle(slot, claim->assignment(), stop);
    } else if (claim->has_assignment()) {
      v1::FinishTaskRequest release;
      release.set_token(claim->assignment().token());
      release.set_released(true);
      slot.farm.Call(release, {}, absl::Seconds(5)).IgnoreError();
    }
  }
}

}  // namespace warpwatch
