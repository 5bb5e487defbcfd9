// The `delete` and `gc` commands.

#include "client/commands/command.h"
#include "lib/report/table.h"
#include "lib/schedule/dates.h"

namespace warpwatch {
namespace {

class Delete {
 public:
  void Declare(Options& options) {
    job_.Declare(options);
    options.SetExamples("  warpwatch delete 12");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    ASSIGN_OR_RETURN(const std::int64_t job, job_.Number(invocation));
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    v1::DeleteJobRequest request;
    request.set_job(job);
    ASSIGN_OR_RETURN(const auto response, farm.Call(request));
    std::string text = fmt::format("Job {} is deleted", job);
    if (response.jobs_size() > 1)
      text +=
          fmt::format(", with {} of its investigations", Count(response.jobs_size() - 1, "step"));
    invocation.Print(response, Wrap(text + "; `warpwatch gc` frees its disk space.", 0));
    return 0;
  }

 private:
  JobArgument job_;
};

class Gc {
 public:
  void Declare(Options& options) {
    options.Add("--before", "WHEN", before_,
                "Expire the jobs up to this date or age (default: the server's --keep)");
    options.Add("--now", now_, "Delete unused files of the last hour too; a submit may then fail");
    options.Add("--dry-run", dry_run_, "Only say what would be deleted");
    options.SetExamples(
        "  warpwatch gc --dry-run\n  warpwatch gc --before 7d\n  warpwatch gc --before now --now");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    v1::CollectGarbageRequest request;
    request.set_now(now_);
    request.set_dry_run(dry_run_);
    if (before_ == "now") {
      *request.mutable_before() = ToTimestamp(absl::Now());
    } else if (!before_.empty()) {
      ASSIGN_OR_RETURN(*request.mutable_before(), ParseDateOrAge(before_, DayPart::kStart));
    }
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    ASSIGN_OR_RETURN(const auto response, farm.Call(request, {}, absl::Hours(6)));
    if (dry_run_) {
      invocation.Print(
          response,
          Wrap(fmt::format(
                   "This would expire the builds, samples and logs of {}, and delete stored "
                   "files of {} before compression. The database takes {}. The workers "
                   "would empty their caches. Nothing was deleted.",
                   Count(response.expired_jobs(), "job"), FormatBytes(response.unused_file_bytes()),
                   FormatBytes(response.database_bytes())),
               0));
      return 0;
    }
    std::string text = Wrap(
        fmt::format("Expired the builds, samples and logs of {}. The database went from {} to {}.",
                    Count(response.expired_jobs(), "job"),
                    FormatBytes(response.database_bytes_before()),
                    FormatBytes(response.database_bytes())),
        0);
    for (const std::string& note : response.notes()) text += Wrap(note, 0);
    text +=
        "The workers empty their caches of all but recent files; `warpwatch status` shows their "
        "size.\n";
    invocation.Print(response, text);
    return 0;
  }

 private:
  std::string before_;
  bool now_ = false;
  bool dry_run_ = false;
};

}  // namespace

CliCommand DeleteCommand(Options& parent) {
  return MakeCommand<Delete>(parent.AddCommand("delete", "Delete a job and its results for good"));
}

CliCommand GcCommand(Options& parent) {
  return MakeCommand<Gc>(
      parent.AddCommand("gc", "Free disk space, keeping reports and the history"));
}

}  // namespace warpwatch
