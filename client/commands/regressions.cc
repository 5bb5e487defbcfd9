// The `regressions` and `triage` commands.
#include <unistd.h>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "lib/files/locations.h"
#include "lib/report/csv.h"
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"

namespace warpwatch {
namespace {

constexpr std::int64_t kDefaultTextRegressions = 50;
constexpr std::int64_t kRegressionsPerCall = 1000;

class Regressions {
 public:
  void Declare(Options& options) {
    options.Add("[NUMBER]", "", number_, "Show this regression in detail");
    options.Add("--suite", "NAME", suite_, "Only this suite");
    options.Add("--kernel", "TEXT", kernel_, "Only kernels whose name contains TEXT");
    options.Add("--gpu", "TEXT", gpu_, "Only GPU models whose name contains TEXT");
    options.Add("--toolkit", "VERSION", toolkit_, "Only regressions first seen with this toolkit");
    options.Add("--driver", "VERSION", driver_, "Only regressions first seen with this driver");
    options.Add("--state", "STATES", states_, ',',
                "Only these: open, acknowledged, ignored, fixed, recovered, gone, withdrawn");
    options.Add("--min-size", "PERCENT", min_size_,
                "Only slowdowns of at least this size, such as 5%");
    options.Add("--since", "WHEN", since_,
                "Only regressions first seen since this date or age, such as 2026-03-01 or 30d");
    options.Add("--until", "WHEN", until_, "Only regressions first seen up to this date or age");
    options.Add("--limit", "N", limit_,
                "The maximum number to list (default: 50 as text, otherwise all)");
    options.SetExamples(
        "  warpwatch regressions --state open\n  warpwatch regressions --suite solver --since 30d "
        "--min-size 5%\n  warpwatch regressions 7");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    ASSIGN_OR_RETURN(v1::ListRegressionsRequest request, MakeRequest());
    std::int64_t limit = limit_;
    if (limit == 0)
      limit = invocation.format == Format::kText ? kDefaultTextRegressions : INT32_MAX;
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    v1::ListRegressionsResponse all;
    do {
      request.set_offset(all.regressions_size());
      request.set_limit(
          std::min<std::int64_t>(limit - all.regressions_size(), kRegressionsPerCall));
      ASSIGN_OR_RETURN(const auto page, farm.Call(request));
      all.MergeFrom(page);
      all.set_more(page.more());
    } while (all.more() && all.regressions_size() < limit);
    if (number_ != 0 && all.regressions().empty())
      return BadInput("there is no regression {}; `warpwatch regressions` lists them", number_);
    invocation.Print(all, invocation.format == Format::kCsv ? ToCsv(all) : Render(all));
    return 0;
  }

 private:
  std::string Render(const v1::ListRegressionsResponse& list) const {
    if (list.regressions().empty())
      return "No regressions match. Sweeps and imports find regressions.\n";
    const bool coloured = WantsColour(STDOUT_FILENO);
    if (number_ != 0) return RenderRegression(list.regressions(0), coloured);
    std::string text = RenderRegressions(list.regressions(), coloured);
    if (list.more()) text += "… and older ones; --limit shows more.\n";
    return text;
  }

  absl::StatusOr<v1::ListRegressionsRequest> MakeRequest() const {
    v1::ListRegressionsRequest request;
    if (limit_ < 0) return BadInput("--limit must be positive");
    if (number_ != 0) {
      request.add_regressions(number_);
      return request;
    }
    request.set_suite(ValidText(suite_));
    request.set_kernel(ValidText(kernel_));
    request.set_gpu(ValidText(gpu_));
    request.set_toolkit(ValidText(toolkit_));
    request.set_driver(ValidText(driver_));
    for (const std::string& word : Trimmed(states_)) {
      if (word == "all") continue;
      RETURN_IF_ERROR(AddStateFilter(word, request));
    }
    if (!min_size_.empty()) {
      const std::optional<double> fraction = ParsePercent(min_size_);
      if (!fraction) return BadInput("--min-size must be a positive percentage, such as 5%");
      request.set_least_ratio(1 + *fraction);
    }
    if (!since_.empty()) {
      ASSIGN_OR_RETURN(*request.mutable_since(), ParseDateOrAge(since_, DayPart::kStart));
    }
    if (!until_.empty()) {
      ASSIGN_OR_RETURN(*request.mutable_until(), ParseDateOrAge(until_, DayPart::kEnd));
    }
    return request;
  }

  std::int64_t number_ = 0, limit_ = 0;
  std::string suite_, kernel_, gpu_, toolkit_, driver_, min_size_, since_, until_;
  Strings states_;
};

class Triage {
 public:
  void Declare(Options& options) {
    options.Add("NUMBER", "", number_, "The regression's number");
    options.Add("[STATE]", "", state_, "The new state: open, acknowledged, ignored or fixed");
    options.Add("-m,--note", "TEXT", note_, "A note to add to the regression under your name");
    options.SetExamples(
        "  warpwatch triage 7 acknowledged --note 'reported to NVIDIA'\n  warpwatch triage 7 "
        "--note 'still there with 13.0'");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    v1::TriageRegressionRequest request;
    request.set_regression(number_);
    request.set_note(ValidText(note_));
    request.set_user(UserName());
    if (!state_.empty()) {
      ASSIGN_OR_RETURN(const v1::RegressionState state, ParseState(state_));
      request.set_state(state);
    }
    ASSIGN_OR_RETURN(const auto done, invocation.Call(request));
    if (!done.warning().empty()) Tell("{}", done.warning());
    invocation.Print(done,
                     fmt::format("Regression {} is {}.\n", number_, StateWords(done.regression())));
    return 0;
  }

 private:
  std::int64_t number_ = 0;
  std::string state_, note_;
};

}  // namespace

CliCommand RegressionsCommand(Options& parent) {
  return MakeCommand<Regressions>(
      parent.AddCommand("regressions", "List the regressions that sweeps and imports have found"),
      kTableFormats);
}

CliCommand TriageCommand(Options& parent) {
  return MakeCommand<Triage>(
      parent.AddCommand("triage", "Set a regression's state, or add a note to it"));
}

}  // namespace warpwatch
