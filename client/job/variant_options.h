// The options that choose variants, which `submit` and `sweep add` take from the table of axes.
#pragma once

#include <map>

#include "lib/options/options.h"
#include "lib/variants/axes.h"

namespace warpwatch {

class VariantOptions {
 public:
  void DeclareForJob(Options& options);
  void DeclareForSweep(Options& options);

  Strings Revisions() const;
  bool HasEnvironments() const;
  // The words of each --flags.
  absl::StatusOr<std::vector<Strings>> ParseFlagSets() const;

  // Adds all but the revisions, whose files must be gathered first. `flag_sets` are those of
  // ParseFlagSets, after the suite has rewritten the paths in them.
  absl::Status AddTo(v1::JobRequest& request, const std::vector<Strings>& flag_sets) const;

 private:
  void Declare(const Axis& axis, const std::string& help, Options& options);
  Strings ValuesOf(AxisId axis) const;

  // As the user wrote them, for options that take several values and for those that take one.
  std::map<AxisId, Strings> lists_;
  std::map<AxisId, std::string> singles_;
};

}  // namespace warpwatch
