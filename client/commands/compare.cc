// The `compare` and `impact` commands, which compare results stored in the history.

#include <unistd.h>

#include "client/commands/command.h"
#include "client/job/outcome.h"
#include "lib/compare/selection.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/headline.h"
#include "lib/report/table.h"
#include "lib/report/terminal.h"
#include "lib/schedule/moment.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {
namespace {

// The part that the two commands share. They differ only in their arguments.
class HistoryComparison {
 public:
  absl::StatusOr<int> Run(const Invocation& invocation) const {
    v1::CompareHistoryRequest request;
    request.set_suite(ValidText(suite_));
    request.set_gpu(ValidText(gpu_));
    request.set_driver(ValidText(driver_));
    request.set_sweep(ValidText(sweep_));
    ASSIGN_OR_RETURN(*request.mutable_base(), ParseMoment(from_));
    ASSIGN_OR_RETURN(*request.mutable_candidate(), ParseMoment(to_));
    ASSIGN_OR_RETURN(auto compared, invocation.Call(request));
    v1::GetReportResponse report;
    report.mutable_comparisons()->Swap(compared.mutable_comparisons());
    report.mutable_notes()->Swap(compared.mutable_notes());
    if (!kernel_.empty()) RETURN_IF_ERROR(KeepKernels(kernel_, "the history", report));
    const bool coloured = WantsColour(STDOUT_FILENO);
    const TerminalOptions options{.coloured = coloured, .all = all_, .with_headline = false};
    // substr drops the blank line that precedes the first comparison.
    std::string text = RenderComparisons(report.comparisons(), options).substr(1) + "\n";
    Table totals({"BENCHMARK", "CANDIDATE", "GPU", ">TOTAL GPU TIME"});
    for (const v1::Comparison& comparison : report.comparisons()) {
      if (HasComparableTotal(comparison))
        totals.Add({comparison.benchmark(), comparison.candidate().label(), comparison.gpu(),
                    SignedChange(comparison.gpu_time().ratio())});
    }
    if (const std::string table = totals.Render(coloured); !table.empty()) text += table + "\n";
    for (const std::string& note : report.notes()) text += Wrap(note, 0);
    text += Wrap(fmt::format("From {} to {}, by stored results: {}.", from_, to_,
                             HeadlineOf(report.comparisons())),
                 0);
    RETURN_IF_ERROR(invocation.PrintReport(report, text, *ParseFailOn({})));
    return 0;
  }

 protected:
  void DeclareFilters(Options& options) {
    options.Add("--gpu", "TEXT", gpu_, "Only GPU models whose name contains TEXT");
    options.Add("--driver", "VERSION", driver_, "Only results with this driver");
    options.Add("--sweep", "NAME", sweep_, "Only this sweep's results");
    options.Add("--kernel", "TEXT", kernel_, "Only kernels whose name contains TEXT");
    options.Add("--all", all_, "List every kernel, including unchanged ones");
  }

  std::string suite_, from_, to_, gpu_, driver_, sweep_, kernel_;
  bool all_ = false;
};

struct CompareResults : HistoryComparison {
  void Declare(Options& options) {
    options.Add("SUITE", "", suite_, "The suite's name");
    options.Add("FROM", "", from_, "The base: a date, an age, a lane, a toolkit, or LANE@DATE");
    options.Add("TO", "", to_, "The candidate, in the same form as FROM, or \"now\"");
    DeclareFilters(options);
    options.SetExamples(
        "  warpwatch compare solver 30d now\n  warpwatch compare solver 12.4@2026-03-01 "
        "newest@2026-06-01");
  }
};

struct Impact : HistoryComparison {
  void Declare(Options& options) {
    options.Add("FROM", "", from_, "The toolkit version in use");
    options.Add("TO", "", to_, "The toolkit version to move to");
    options.Add("--suite", "NAME", suite_, "Only this suite (default: all suites)");
    DeclareFilters(options);
    options.SetExamples("  warpwatch impact 12.4 13.0");
  }
};

}  // namespace

CliCommand CompareCommand(Options& parent) {
  return MakeCommand<CompareResults>(
      parent.AddCommand("compare", "Compare two past results of a suite"), kReportFormats);
}

CliCommand ImpactCommand(Options& parent) {
  return MakeCommand<Impact>(
      parent.AddCommand("impact",
                        "Show the effect of moving to another toolkit, using stored results"),
      kReportFormats);
}

}  // namespace warpwatch
