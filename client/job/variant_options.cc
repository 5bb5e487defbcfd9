#include "client/job/variant_options.h"

#include "client/commands/command.h"
#include "lib/toolkit/options.h"
#include "lib/variants/values.h"

namespace warpwatch {
namespace {

// A name that is neither a folder nor a file is that of an environment that a worker offers.
absl::Status RequestEnvironment(std::string name, v1::JobRequest& request) {
  if (IsProgram(fs::path(name) / "bin/python")) {
    name = RealPath(name);
  } else if (IsProgram(name)) {
    return BadInput("--environment takes the folder that holds bin/python, and not {}", name);
  } else if (IsFile(name)) {
    ASSIGN_OR_RETURN(const std::string text, ReadFile(name));
    (*request.mutable_environment_files())[ValidText(name)] = ValidText(text);
  } else if (name.find('/') != std::string::npos) {
    return BadInput("--environment: {} is no file, and has no bin/python", name);
  }
  request.add_environments(ValidText(name));
  return absl::OkStatus();
}

}  // namespace

void VariantOptions::Declare(const Axis& axis, const std::string& help, Options& options) {
  if (!TakesSeveral(axis)) {
    options.Add(axis.option, axis.placeholder, singles_[axis.id], help);
    return;
  }
  // nvcc flags may contain commas.
  const char separator = axis.id == AxisId::kFlags ? 0 : ',';
  options.Add(axis.option, axis.placeholder, lists_[axis.id], separator, help);
}

void VariantOptions::DeclareForJob(Options& options) {
  for (const Axis& axis : Axes()) Declare(axis, axis.help, options);
}

void VariantOptions::DeclareForSweep(Options& options) {
  for (const Axis& axis : Axes()) {
    if (axis.can_be_swept()) Declare(axis, axis.sweep_help, options);
  }
}

Strings VariantOptions::ValuesOf(AxisId axis) const {
  if (lists_.contains(axis)) return Trimmed(lists_.at(axis));
  if (singles_.contains(axis)) return Trimmed({singles_.at(axis)});
  return {};
}

Strings VariantOptions::Revisions() const { return ValuesOf(AxisId::kSource); }

absl::StatusOr<std::vector<Strings>> VariantOptions::ParseFlagSets() const {
  std::vector<Strings> flag_sets;
  for (const std::string& line : lists_.at(AxisId::kFlags)) {
    const auto flags = ParseVariantFlags(line);
    if (!flags.ok()) return BadInput("--flags {}", Message(flags.status()));
    flag_sets.push_back(*flags);
  }
  return flag_sets;
}

bool VariantOptions::HasEnvironments() const { return !ValuesOf(AxisId::kEnvironment).empty(); }

absl::Status VariantOptions::AddTo(v1::JobRequest& request,
                                   const std::vector<Strings>& flag_sets) const {
  for (const std::string& name : ValuesOf(AxisId::kEnvironment))
    RETURN_IF_ERROR(RequestEnvironment(name, request));
  for (const Axis& axis : Axes()) {
    if (!axis.has_versions()) continue;
    for (const std::string& version : ValuesOf(axis.id)) RequestVersion(axis, version, request);
  }
  const Strings& labels = lists_.at(AxisId::kFlags);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    v1::FlagSet& flag_set = *request.add_flag_sets();
    flag_set.set_label(labels[i]);
    flag_set.mutable_flags()->Add(flag_sets[i].begin(), flag_sets[i].end());
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
