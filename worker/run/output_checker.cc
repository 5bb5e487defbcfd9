#include "worker/run/output_checker.h"

#include "lib/compare/finding_kinds.h"
#include "lib/formats/printed_metric.h"
#include "lib/formats/result_file.h"
#include "lib/stats/interval.h"
#include "lib/suite/limits.h"

namespace warpwatch {

absl::Status OutputChecker::Check(const std::string& label, const std::string& output,
                                  v1::VariantRun& run, v1::ProcessRecord& process) {
  // These are made anew for each process.
  auto& findings = *run.mutable_findings();
  findings.erase(std::remove_if(findings.begin(), findings.end(),
                                [](const v1::Finding& finding) {
                                  return KindOf(finding) == FindingKind::kOutputError ||
                                         KindOf(finding) == FindingKind::kNoMetric;
                                }),
                 findings.end());
  std::string failure = ReadPrintedMetrics(output, run, process);
  if (failure.empty()) failure = ReadResultFile(process);
  if (failure.empty()) {
    ASSIGN_OR_RETURN(failure, CompareOutputs(label, output, run));
  }
  if (failure.empty()) return absl::OkStatus();
  run.set_outcome(v1::RUN_OUTCOME_BROKEN);
  run.set_reason(ValidText(failure));
  return absl::OkStatus();
}

absl::StatusOr<MappedFile> OutputChecker::OpenCheckedFile(const std::string& name,
                                                          const std::string& if_absent) const {
  const fs::path path = folder_.PathOf(name);
  if (!IsFile(path)) return BadInput("{}", if_absent);
  if (SizeOfFile(path) > kMaxCheckedFileBytes)
    return BadInput("{} is past the limit of {} GiB for a checked file", name,
                    kMaxCheckedFileBytes >> 30);
  absl::StatusOr<MappedFile> file = MappedFile::Open(path);
  if (!file.ok()) return BadInput("{}", if_absent);
  return file;
}

absl::StatusOr<MappedFile> OutputChecker::CopyToDisk(std::string_view bytes) const {
  // The mapping stays valid after the folder has been removed.
  ASSIGN_OR_RETURN(const ScratchFolder scratch, ScratchFolder::In(private_folder_));
  RETURN_IF_ERROR(WriteFile(scratch.path() / "copy", bytes));
  return MappedFile::Open(scratch.path() / "copy");
}

absl::StatusOr<std::string> OutputChecker::CompareOutputs(const std::string& label,
                                                          const std::string& output,
                                                          v1::VariantRun& run) {
  // These become the baselines only if the process passes every check.
  std::map<int, Baseline> new_baselines;
  for (int i = 0; i < benchmark_.check().outputs_size(); ++i) {
    const v1::OutputCheck& check = benchmark_.check().outputs(i);
    const std::string name = check.file().empty() ? "its output" : check.file();
    absl::StatusOr<MappedFile> written = MappedFile();
    if (!check.file().empty()) written = OpenCheckedFile(name, "it did not write " + name);
    if (!written.ok()) return Message(written.status());
    const std::string_view actual =
        check.file().empty() ? std::string_view(output) : written->bytes();

    OutputMatch match;
    std::string expected_name = "that of its own first process";
    if (!check.reference().empty()) {
      const auto reference = OpenCheckedFile(
          check.reference(), fmt::format("the reference {} is missing", check.reference()));
      if (!reference.ok()) return Message(reference.status());
      match = MatchOutput(actual, reference->bytes(), check);
      expected_name = check.reference();
    } else if (baselines_[i]) {
      match = MatchOutput(actual, baselines_[i]->copy.bytes(), check);
      if (baselines_[i]->label != label) expected_name = "that of " + baselines_[i]->label;
    } else {
      // An output fails to match itself if it cannot be parsed as the check's type.
      match = MatchOutput(actual, actual, check);
      if (!match.passed) return fmt::format("{} cannot be checked: {}", name, match.difference);
      new_baselines[i].label = label;
      ASSIGN_OR_RETURN(new_baselines[i].copy, CopyToDisk(actual));
    }
    if (!match.passed) {
      return fmt::format("{} differs from {}: {}", name, expected_name, match.difference);
    }

    OutputMatch& largest = largest_errors_[{run.index(), i}];
    if (match.excess > largest.excess) largest = match;
    if (largest.difference.empty()) continue;
    const std::string text = fmt::format("{} is within the tolerance of {}: {}", name,
                                         expected_name, largest.difference);
    *run.add_findings() = MakeFinding(FindingKind::kOutputError, ValidText(text));
  }
  for (auto& [index, baseline] : new_baselines) baselines_[index] = std::move(baseline);
  return "";
}

std::string OutputChecker::ReadPrintedMetrics(const std::string& output, v1::VariantRun& run,
                                              v1::ProcessRecord& process) {
  for (const v1::Metric& metric : benchmark_.metrics()) {
    const auto sample = ReadPrintedMetric(output, metric);
    if (sample && sample->value() > 0) {
      seen_metrics_.insert(metric.name());
    } else if (seen_metrics_.contains(metric.name()) && (!sample || metric.higher_is_better())) {
      return fmt::format("it printed no positive number for {}, although earlier processes did",
                         metric.name());
    }
    if (sample) {
      *process.add_metrics() = *sample;
    } else {
      *run.add_findings() = MakeFinding(
          FindingKind::kNoMetric, fmt::format("the metric {} has no value, because no line has a "
                                              "number that matches the pattern {}",
                                              metric.name(), metric.pattern()));
    }
  }
  return "";
}

std::string OutputChecker::ReadResultFile(v1::ProcessRecord& process) const {
  const std::string& name = benchmark_.result_file();
  if (name.empty()) return "";
  const auto bytes = ReadFile(folder_.PathOf(name));
  if (!bytes.ok()) return "it did not write " + name;
  const auto results = ParseResultFile(*bytes);
  if (!results.ok()) return fmt::format("{}: {}", name, Message(results.status()));
  for (const auto& [case_name, row] : results->rows) {
    if (row.failed) return fmt::format("{} says of {} that {}", name, case_name, row.gap);
    if (row.seconds.empty()) continue;
    // Repetitions within one process are not independent, so they count as one sample.
    v1::MetricSample& sample = *process.add_metrics();
    sample.set_name(case_name);
    sample.set_value(Median(row.seconds.begin()->second));
    sample.set_unit("s");
  }
  return "";
}

}  // namespace warpwatch
