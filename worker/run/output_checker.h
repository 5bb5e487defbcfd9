// Checks what a benchmark's process printed and wrote, and reads its metrics.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/files/mapped_file.h"
#include "lib/formats/output_match.h"
#include "worker/run/run_folder.h"

namespace warpwatch {

class OutputChecker {
 public:
  // `private_folder` is a place for temporary files that the benchmark cannot change.
  OutputChecker(const v1::Benchmark& benchmark, const RunFolder& folder, fs::path private_folder)
      : benchmark_(benchmark),
        folder_(folder),
        private_folder_(std::move(private_folder)),
        baselines_(benchmark.check().outputs_size()) {}

  // Checks a process of the variant `label` that has shown no other failure, and adds its metrics
  // to `process`. Marks `run` BROKEN if a check fails, and replaces the findings of `run`.
  //
  // An output without a reference file is compared with that of the first process that passed.
  // An error status means that the worker failed.
  absl::Status Check(const std::string& label, const std::string& output, v1::VariantRun& run,
                     v1::ProcessRecord& process);

 private:
  // An output of the first process that passed, with the label of that process's variant.
  struct Baseline {
    std::string label;
    MappedFile copy;
  };

  // These three return the reason for a failure, or "" if there is none.
  absl::StatusOr<std::string> CompareOutputs(const std::string& label, const std::string& output,
                                             v1::VariantRun& run);
  std::string ReadPrintedMetrics(const std::string& output, v1::VariantRun& run,
                                 v1::ProcessRecord& process);
  std::string ReadResultFile(v1::ProcessRecord& process) const;

  // The error's message is the reason for a failure of the benchmark. It is `if_absent` if the file
  // cannot be read.
  absl::StatusOr<MappedFile> OpenCheckedFile(const std::string& name,
                                             const std::string& if_absent) const;
  absl::StatusOr<MappedFile> CopyToDisk(std::string_view bytes) const;

  const v1::Benchmark& benchmark_;
  const RunFolder& folder_;
  const fs::path private_folder_;
  // One entry for each of the benchmark's output checks.
  std::vector<std::optional<Baseline>> baselines_;
  // The metrics for which some process has printed a positive value.
  std::set<std::string> seen_metrics_;
  // The largest error so far, by variant index and check index.
  std::map<std::pair<std::uint32_t, int>, OutputMatch> largest_errors_;
};

}  // namespace warpwatch
