// `sweep` and its commands.
#include <re2/re2.h>
#include <unistd.h>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/job/follow.h"
#include "client/job/inputs.h"
#include "client/job/outcome.h"
#include "client/job/variant_options.h"
#include "client/job/view.h"
#include "client/local/local_farm.h"
#include "lib/blobs/digest.h"
#include "lib/files/locations.h"
#include "lib/report/regressions.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

std::string LocalZone() {
  std::string zone = EnvironmentVariable("TZ", RealPath("/etc/localtime").string());
  // ":Europe/Berlin" and "/usr/share/zoneinfo/Europe/Berlin" both become "Europe/Berlin".
  RE2::Replace(&zone, "^:?(.*/zoneinfo/)?", "");
  absl::TimeZone loaded;
  return !zone.starts_with('/') && absl::LoadTimeZone(zone, &loaded) ? zone : "UTC";
}

std::string RenderSweeps(const v1::ListSweepsResponse& list) {
  if (list.sweeps().empty())
    return "No sweeps; `warpwatch sweep add PATH --base 12.4` makes one.\n";
  Table table({"SWEEP", "SUITE", "BASE", "TOOLKITS", "SCHEDULE", "NEXT"});
  for (const v1::Sweep& sweep : list.sweeps()) {
    const v1::JobRequest& request = sweep.request();
    Strings notes =
        sweep.has_latest_night() ? Split(DescribeNight(sweep.latest_night()), "\n") : Strings();
    if (sweep.has_git())
      notes.insert(notes.begin(),
                   fmt::format("from {} {}", sweep.git().url(), sweep.git().branch()));
    table.Add(
        {sweep.name(), request.suite().name(), sweep.base(),
         request.toolkits().empty() ? "all" : fmt::to_string(fmt::join(request.toolkits(), ",")),
         sweep.schedule() + " " + sweep.time_zone(),
         sweep.paused() ? "paused" : LocalTime(sweep.next_time())},
        notes);
  }
  return table.Render(WantsColour(STDOUT_FILENO));
}

class SweepAdd {
 public:
  void Declare(Options& options) {
    options.Add(
        "[PATH]", "", path_,
        "A suite or single file; with --git, its path in the repository (default: the corpus)");
    options.Add("--git", "URL", git_, "Fetch the suite from this repository each night");
    options.Add("--branch", "NAME", branch_,
                "The branch to fetch (default: the repository's default)");
    options.Add("--name", "NAME", name_, "The sweep's name (default: the suite's)");
    options.Add("--base", "VERSION", base_, "The toolkit that a new one is compared with");
    variants_.DeclareForSweep(options);
    options.Add("--gpu", "MODELS", gpus_, ',', "GPU models, such as H100 (default: all)");
    options.Add("--arch", "ARCHS", archs_, ',',
                "Architectures, such as sm_90 (default: each GPU's)");
    options.Add("--label", "KEY=VALUE", labels_, /*separator=*/0,
                "Run only on workers with this label");
    options.Add("--no-run", no_run_, "Only compile");
    options.Add("--rounds", "N", rounds_, "Processes for each result (default 6)");
    options.Add("--schedule", "CRON", schedule_,
                "When it runs (default: '0 2 * * *', each night at 2)");
    options.Add("--time-zone", "ZONE", zone_, "The schedule's time zone (default: this machine's)");
    options.Add("--budget", "TIME", budget_,
                "GPU time for a night's investigations (default 10m), or 0");
    options.Add("--replace", replace_, "Change the sweep of this name, keeping its history");
    options.SetExamples(
        "  warpwatch sweep add solver/ --base 12.4\n"
        "  warpwatch sweep add --git https://example.org/solver.git --base 12.4 --toolkit "
        "newest:3\n"
        "  warpwatch sweep add solver/ --base 12.4 --driver all --schedule '30 1 * * mon-fri'");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    if (path_.find("://") != std::string::npos)
      return BadInput("name a repository with --git {}", path_);
    if (git_.empty() && !branch_.empty()) return BadInput("--branch goes with --git");
    SuiteOptions options{.has_environments = variants_.HasEnvironments()};
    ASSIGN_OR_RETURN(options.flag_sets, variants_.ParseFlagSets());
    v1::AddSweepRequest request;
    request.set_replace(replace_);
    v1::Sweep& sweep = *request.mutable_sweep();
    std::optional<JobInputs> inputs;
    if (git_.empty()) {
      ASSIGN_OR_RETURN(
          inputs, JobInputs::Gather(path_.empty() ? CorpusFolder() : fs::path(path_), options, {}));
      *sweep.mutable_request() = inputs->request();
      options.flag_sets = inputs->suite().flag_sets;
      if (!inputs->suite().outside_paths.empty()) sweep.mutable_request()->set_salt(RandomToken());
    } else {
      sweep.mutable_git()->set_url(
          invocation.local() && IsFolder(git_) ? "file://" + RealPath(git_).string() : git_);
      sweep.mutable_git()->set_branch(branch_);
      // The path is stored without ".", and without a slash at either end.
      sweep.mutable_git()->set_path(fmt::to_string(fmt::join(
          Split(path_ == "." ? "" : fs::path(path_).lexically_normal().string(), "/"), "/")));
    }
    RETURN_IF_ERROR(Fill(options.flag_sets, sweep));
    if (invocation.local()) RETURN_IF_ERROR(LocalFarm(Home()).Up(LocalFarm::kRestartOutdated));
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    if (inputs) RETURN_IF_ERROR(inputs->Upload(farm));
    ASSIGN_OR_RETURN(const auto added, invocation.Call(request));
    const v1::Sweep& stored = added.sweep();
    std::string text =
        Wrap(fmt::format(
                 "Sweep {} {}; `warpwatch sweep run {}` runs it now.", stored.name(),
                 stored.paused() ? "is paused" : "first runs at " + LocalTime(stored.next_time()),
                 ShellJoin({stored.name()})),
             0);
    if (!added.lanes().empty())
      text += Wrap(fmt::format("Its lanes today: {}.", fmt::join(added.lanes(), ", ")), 0);
    for (const std::string& gap : added.not_covered()) text += Wrap("Not covered today: " + gap, 0);
    invocation.Print(added, text);
    return 0;
  }

 private:
  absl::Status Fill(const std::vector<Strings>& flag_sets, v1::Sweep& sweep) const {
    v1::JobRequest& request = *sweep.mutable_request();
    RETURN_IF_ERROR(variants_.AddTo(request, flag_sets));
    sweep.set_name(ValidText(name_));
    sweep.set_schedule(schedule_);
    sweep.set_time_zone(zone_);
    const bool first_is_version =
        !request.toolkits().empty() && !VersionNumbers(request.toolkits(0)).empty();
    sweep.set_base(base_.empty() && first_is_version ? request.toolkits(0) : base_);
    if (!budget_.empty()) {
      ASSIGN_OR_RETURN(const double seconds, budget_ == "0" ? 0.0 : ParseSeconds(budget_));
      sweep.set_budget_seconds(seconds);
    }
    if (rounds_ < 0 || rounds_ > UINT16_MAX)
      return BadInput("--rounds must be a small, positive number");
    for (const std::string& gpu : Trimmed(gpus_)) request.add_gpus(gpu);
    for (const std::string& arch : Trimmed(archs_)) {
      if (Lower(arch) == "own")
        return BadInput("a sweep cannot use --arch own; name the architectures");
      request.add_archs(arch);
    }
    ASSIGN_OR_RETURN(const auto labels, ParseLabels(labels_));
    request.mutable_labels()->insert(labels.begin(), labels.end());
    request.set_no_run(no_run_);
    request.set_rounds(rounds_);
    request.set_user(UserName());
    return absl::OkStatus();
  }

  std::string path_, git_, branch_, name_, base_, budget_;
  std::string schedule_ = "0 2 * * *";
  std::string zone_ = LocalZone();
  VariantOptions variants_;
  Strings gpus_, archs_, labels_;
  std::int64_t rounds_ = 0;
  bool no_run_ = false;
  bool replace_ = false;
};

absl::StatusOr<int> FollowNight(const Invocation& invocation, const v1::Night& begun) {
  ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
  SayOnInterrupt("The night goes on; `warpwatch sweep list` shows how it ends.");
  v1::GetNightRequest request;
  request.set_night(begun.night());
  v1::GetNightResponse latest;
  v1::NightState previous = v1::NIGHT_STATE_PLANNING;
  RETURN_IF_ERROR(Poll(invocation.KeepAlive(), "The night is kept", [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(latest, farm.Call(request));
    const v1::NightState state = latest.night().state();
    if (state == v1::NIGHT_STATE_RUNNING && previous != state && !latest.night().jobs().empty())
      Tell("Running as job {}; `warpwatch show {}` has the progress.",
           fmt::join(latest.night().jobs(), ", "), latest.night().jobs(0));
    previous = state;
    SetLiveLine(std::string(Trim(DescribeNight(latest.night()))));
    return state == v1::NIGHT_STATE_ENDED;
  }));
  const std::string regressions =
      RenderRegressions(latest.regressions(), WantsColour(STDOUT_FILENO));
  invocation.Print(latest, Wrap(DescribeNight(latest.night()), 0) +
                               (regressions.empty() ? "" : "\n" + regressions));
  return latest.night().covered() > 0 && latest.night().error().empty() ? 0 : kExitFarmFailure;
}

std::string StateAfter(v1::SweepAction action, const v1::Sweep& sweep) {
  if (action == v1::SWEEP_ACTION_RUN) return "is running";
  if (action == v1::SWEEP_ACTION_REMOVE) return "is removed; its history is kept";
  return sweep.paused() ? "is paused" : "next runs at " + LocalTime(sweep.next_time());
}

CliCommand ChangeCommand(Options& group, const std::string& word, v1::SweepAction action,
                         const char* help) {
  struct Given {
    std::string name;
    bool detach = false;
  };
  const auto given = std::make_shared<Given>();
  Options options = group.AddCommand(word, help);
  options.Add("NAME", "", given->name, "The sweep's name");
  if (action == v1::SWEEP_ACTION_RUN)
    options.Add("--detach", given->detach, "Do not wait for the night to end");
  options.SetExamples(fmt::format("  warpwatch sweep {} solver", word));
  return {options, [given, action](const Invocation& invocation) -> absl::StatusOr<int> {
            v1::ChangeSweepRequest request;
            request.set_name(ValidText(given->name));
            request.set_action(action);
            ASSIGN_OR_RETURN(const auto changed, invocation.Call(request));
            const v1::Sweep& sweep = changed.sweep();
            if (action == v1::SWEEP_ACTION_RUN && !given->detach)
              return FollowNight(invocation, sweep.latest_night());
            invocation.Print(
                changed, fmt::format("Sweep {} {}.\n", sweep.name(), StateAfter(action, sweep)));
            return 0;
          }};
}

}  // namespace

std::vector<CliCommand> SweepCommands(Options& parent) {
  Options group = parent.AddCommand("sweep", "Run a suite across the fleet on a schedule");
  group.SetExamples("  warpwatch sweep add solver/ --base 12.4\n  warpwatch sweep run solver");
  const CliCommand add = MakeCommand<SweepAdd>(group.AddCommand("add", "Add a sweep"));
  Options list = group.AddCommand("list", "List sweeps, with their latest nights");
  list.SetExamples("  warpwatch sweep list");
  return {add,
          {list,
           [](const Invocation& invocation) -> absl::StatusOr<int> {
             ASSIGN_OR_RETURN(const auto sweeps, invocation.Call(v1::ListSweepsRequest()));
             invocation.Print(sweeps, RenderSweeps(sweeps));
             return 0;
           }},
          ChangeCommand(group, "run", v1::SWEEP_ACTION_RUN, "Run a night now"),
          ChangeCommand(group, "pause", v1::SWEEP_ACTION_PAUSE, "Start no more nights"),
          ChangeCommand(group, "resume", v1::SWEEP_ACTION_RESUME, "Follow the schedule again"),
          ChangeCommand(group, "remove", v1::SWEEP_ACTION_REMOVE,
                        "Remove a sweep, keeping its history")};
}

}  // namespace warpwatch
