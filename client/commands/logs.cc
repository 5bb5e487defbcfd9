#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>
#include "client/commands/command.h"
#include "client/job/follow.h"
#include "client/job/view.h"
#include "lib/report/table.h"
#include "warpwatch/v1/cli.pb.h"

namespace warpwatch {
namespace {

// Reads a job's logs as they grow, and either prints them or collects them.
class LogReader {
 public:
  LogReader(const Connection& farm, bool print) : farm_(farm), print_(print) {}

  absl::Status ReadNew(const v1::GetJobResponse& job) {
    for (const v1::TaskStatus& task : job.tasks()) {
      Log& log = logs_[task.task()];
      const bool fully_read = log.task.task() != 0 && HasEnded(log.task);
      if (task.attempts() > 0 && !fully_read) RETURN_IF_ERROR(ReadNew(task, log));
      log.task = task;
    }
    return absl::OkStatus();
  }

  v1::JobLogs Collected(std::int64_t job) const {
    v1::JobLogs logs;
    logs.set_job(job);
    for (const auto& [number, log] : logs_) {
      v1::TaskLog& entry = *logs.add_logs();
      *entry.mutable_task() = log.task;
      entry.set_text(ValidText(log.bytes));
    }
    return logs;
  }

 private:
  struct Log {
    v1::TaskStatus task;
    std::int64_t cursor = 0;
    std::string bytes;
  };

  absl::Status ReadNew(const v1::TaskStatus& task, Log& log) {
    v1::ReadLogRequest request;
    request.set_task(task.task());
    while (true) {
      request.set_cursor(log.cursor);
      ASSIGN_OR_RETURN(const auto page, farm_.Call(request));
      if (page.data().empty()) return absl::OkStatus();
      log.cursor = page.cursor();
      if (print_) {
        Print(task, page.data());
      } else {
        log.bytes += page.data();
      }
    }
  }

  void Print(const v1::TaskStatus& task, const std::string& bytes) {
    if (task.task() != last_printed_task_) {
      const std::string heading = fmt::format("== {} {}, on {}: {}", task.kind(), task.title(),
                                              task.worker(), StateWords(task));
      fmt::print("{}{}\n", last_printed_task_ == 0 ? "" : "\n",
                 Paint(heading, Colour::kBold, WantsColour(STDOUT_FILENO)));
      last_printed_task_ = task.task();
    }
    fmt::print("{}", bytes);
    std::fflush(stdout);
  }

  const Connection& farm_;
  const bool print_;
  std::map<std::int64_t, Log> logs_;
  std::int64_t last_printed_task_ = 0;
};

class Logs {
 public:
  void Declare(Options& options) {
    job_.Declare(options);
    options.Add("-f,--follow", follow_, "Keep printing new output until the job has ended");
    options.SetExamples("  warpwatch logs 12\n  warpwatch logs 12 --follow");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    ASSIGN_OR_RETURN(const std::int64_t job, job_.Number(invocation));
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    LogReader reader(farm, invocation.format == Format::kText);
    if (follow_) {
      RETURN_IF_ERROR(PollJob(farm, job, invocation.KeepAlive(),
                              [&](const auto& job) { return reader.ReadNew(job); }));
    } else {
      v1::GetJobRequest request;
      request.set_job(job);
      ASSIGN_OR_RETURN(const auto job, farm.Call(request));
      RETURN_IF_ERROR(reader.ReadNew(job));
    }
    const v1::JobLogs logs = reader.Collected(job);
    const bool started = std::ranges::any_of(
        logs.logs(), [](const v1::TaskLog& log) { return log.task().attempts() > 0; });
    invocation.Print(logs, started ? "" : fmt::format("No task of job {} has started.\n", job));
    return 0;
  }

 private:
  JobArgument job_;
  bool follow_ = false;
};

}  // namespace

CliCommand LogsCommand(Options& parent) {
  return MakeCommand<Logs>(
      parent.AddCommand("logs", "Print the output of a job's compilers and programs"));
}

}  // namespace warpwatch
