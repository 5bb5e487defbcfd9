// `regressions` and `triage`.
#include <unistd.h>

#include "client/commands/command.h"
#include "lib/files/locations.h"
#include "lib/report/csv.h"
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"

namespace warpwatch {
namespace {

class Regressions {
 public:
  void Declare(Options& options) {
    options.Add("[NUMBER]", "", number_, "Tell all about this one");
    options.Add("--suite", "NAME", suite_, "Only this one's");
    options.Add("--kernel", "TEXT", kernel_, "Any part of a kernel's name");
    options.Add("--gpu", "TEXT", gpu_, "Any part of a model's name");
    options.Add("--toolkit", "VERSION", toolkit_, "Of the first bad result");
    options.Add("--driver", "VERSION", driver_, "Likewise");
    options.Add("--state", "STATES", states_, ',',
                "open, acknowledged, ignored, fixed (default all)");
    options.Add("--min-size", "PERCENT", size_, "Only those that are at least so much slower");
    options.Add("--since", "WHEN", since_, "First seen on or after 2026-03-01, or within 30d");
    options.Add("--until", "WHEN", until_, "First seen up to then");
    options.Add("--limit", "N", limit_, "How many (default: 50 as text, else all)");
    options.SetExamples(
        "  warpwatch regressions --state open\n  warpwatch regressions --suite solver --since 30d "
        "--min-size 5%\n  warpwatch regressions 7");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    ASSIGN_OR_RETURN(v1::ListRegressionsRequest request, MakeRequest());
    const std::int64_t most = limit_ > 0 ? limit_ : invocation.format == "text" ? 50 : INT32_MAX;
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    v1::ListRegressionsResponse all;
    do {
      request.set_offset(all.regressions_size());
      request.set_limit(std::min<std::int64_t>(most - all.regressions_size(), 1000));
      ASSIGN_OR_RETURN(const auto page, farm.Call(request));
      all.MergeFrom(page);
      all.set_more(page.more());
    } while (all.more() && all.regressions_size() < most);
    if (number_ != 0 && all.regressions().empty())
      return BadInput("there is no regression {}; `warpwatch regressions` lists them", number_);
    const bool coloured = WantsColour(STDOUT_FILENO);
    invocation.Print(
        all, invocation.format == "csv"  ? ToCsv(all)
             : all.regressions().empty() ? "No regressions fit. Sweeps and imports find them.\n"
             : number_ != 0              ? RenderRegression(all.regressions(0), coloured)
                                         : RenderRegressions(all.regressions(), coloured) +
                                  (all.more() ? "… and older ones; --limit shows more.\n" : ""));
    return 0;
  }

 private:
  absl::StatusOr<v1::ListRegressionsRequest> MakeRequest() const {
    v1::ListRegressionsRequest request;
    if (limit_ < 0) return BadInput("--limit must be positive");
    if (number_ != 0) return request.add_regressions(number_), request;
    request.set_suite(ValidText(suite_));
    request.set_kernel(ValidText(kernel_));
    request.set_gpu(ValidText(gpu_));
    request.set_toolkit(ValidText(toolkit_));
    request.set_driver(ValidText(driver_));
    for (const std::string& word : Trimmed(states_)) {
      if (word == "all") continue;
      ASSIGN_OR_RETURN(const v1::RegressionState state, ParseState(word));
      request.add_states(state);
    }
    if (!size_.empty() && !ParsePercent(size_))
      return BadInput("--min-size must be a positive percentage, such as 5%");
    if (!size_.empty()) request.set_least_ratio(1 + *ParsePercent(size_));
    if (!since_.empty()) {
      ASSIGN_OR_RETURN(*request.mutable_since(), ParseWhen(since_, DayPart::kStart));
    }
    if (!until_.empty()) {
      ASSIGN_OR_RETURN(*request.mutable_until(), ParseWhen(until_, DayPart::kEnd));
    }
    return request;
  }

  std::int64_t number_ = 0, limit_ = 0;
  std::string suite_, kernel_, gpu_, toolkit_, driver_, size_, since_, until_;
  Strings states_;
};

class Triage {
 public:
  void Declare(Options& options) {
    options.Add("NUMBER", "", number_, "The regression's");
    options.Add("[STATE]", "", state_, "open, acknowledged, ignored or fixed");
    options.Add("-m,--note", "TEXT", note_, "Kept with it, under your name");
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
    invocation.Print(done, fmt::format("Regression {} is {}.\n", number_,
                                       StateWords(done.regression().state())));
    return 0;
  }

 private:
  std::int64_t number_ = 0;
  std::string state_, note_;
};

}  // namespace

CliCommand RegressionsCommand(Options& parent) {
  return MakeCommand<Regressions>(
      parent.AddCommand("regressions", "List what sweeps and imports have found"), kTableFormats);
}

CliCommand TriageCommand(Options& parent) {
  return MakeCommand<Triage>(parent.AddCommand("triage", "Give a regression a state or a note"));
}

}  // namespace warpwatch
