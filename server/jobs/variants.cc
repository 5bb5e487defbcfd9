#include "server/jobs/variants.h"

#include <fmt/ranges.h>

#include "lib/suite/no_build.h"
#include "lib/toolkit/releases.h"
#include "lib/variants/values.h"
#include "server/jobs/catalog.h"

namespace warpwatch {
namespace {

absl::StatusOr<std::string> ResolveToolkit(const std::string& wanted, const Fleet& fleet) {
  const Versions known = KnownVersions(fleet, Catalog::kToolkits);
  for (const Versions& versions : {OnlineVersions(fleet, Catalog::kToolkits), known}) {
    if (wanted == "newest" && !versions.empty()) return *versions.rbegin();
    if (std::string exact = NewestMatch(wanted, versions); !exact.empty()) return exact;
  }
  if (VersionNumbers(wanted).empty())
    return BadInput("\"{}\" is not a toolkit version such as 12.6 (have {})", wanted,
                    ListVersions(known));
  return BadInput("toolkit {} is on no worker (have {}); {}", wanted, ListVersions(known),
                  HowToGetToolkit(wanted));
}

absl::Status CheckHostCompiler(const std::string& wanted, const Fleet& fleet) {
  const Versions known = KnownVersions(fleet, Catalog::kHostCompilers);
  if (!NewestMatch(wanted, known).empty()) return absl::OkStatus();
  if (VersionNumbers(wanted).empty())
    return BadInput("\"{}\" is not a GCC version such as 12 (have {})", wanted,
                    ListVersions(known));
  return BadInput(
      "no worker has a GCC {} that one of its toolkits accepts (have {}); put g++-{} on a worker's "
      "PATH",
      wanted, ListVersions(known), MajorVersion(wanted));
}

absl::Status CheckEnvironment(const std::string& name, const v1::JobRequest& request,
                              const Fleet& fleet) {
  std::set<std::string> offered;
  for (const v1::Worker& worker : fleet) {
    for (const auto& [each, root] : worker.inventory().environments()) offered.insert(each);
  }
  if (offered.contains(name) || !IsOfferedEnvironment(name, request)) return absl::OkStatus();
  return BadInput(
      "\"{}\" is not a folder or file here, and no worker offers an environment of that name (have "
      "{})",
      name, offered.empty() ? "none" : fmt::to_string(fmt::join(offered, ", ")));
}

// A toolkit becomes one exact version. A host compiler or a driver stays as it was written, since
// which one matches depends on the worker.
absl::StatusOr<std::vector<AxisValue>> ResolveValues(const Axis& axis,
                                                     const v1::JobRequest& request,
                                                     const Fleet& fleet) {
  std::vector<AxisValue> values = RequestedValues(axis, request);
  for (AxisValue& value : values) {
    const std::string wanted = SettingOf(axis, value.setting);
    if (axis.catalog == Catalog::kHostCompilers) RETURN_IF_ERROR(CheckHostCompiler(wanted, fleet));
    if (axis.id == AxisId::kEnvironment) RETURN_IF_ERROR(CheckEnvironment(wanted, request, fleet));
    if (axis.catalog != Catalog::kToolkits) continue;
    ASSIGN_OR_RETURN(const std::string exact, ResolveToolkit(wanted, fleet));
    value = VersionValue(axis, wanted, exact);
  }
  return values;
}

bool BuildsNothing(const v1::JobRequest& request) {
  return std::ranges::all_of(request.suite().builds(), IsNoBuild);
}

// The two newest toolkits, or only the newest if the request already compares something else, or
// builds nothing.
absl::Status AddDefaultToolkits(const Fleet& fleet, v1::JobRequest& request, Strings& notes) {
  const Versions versions = OnlineVersions(fleet, Catalog::kToolkits);
  if (versions.empty())
    return BadInput(
        "no online worker has a toolkit; add two with `warpwatch toolkit add 12.4 12.6`");
  const bool compares_already = std::ranges::any_of(
      Axes(), [&](const Axis& axis) { return RequestedValues(axis, request).size() > 1; });
  const bool builds_nothing = BuildsNothing(request);
  const int count = compares_already || builds_nothing || versions.size() == 1 ? 1 : 2;
  request.mutable_toolkits()->Assign(std::prev(versions.end(), count), versions.end());
  if (builds_nothing) return absl::OkStatus();
  notes.push_back(fmt::format("Using {}, the newest on offer; --toolkit chooses others.",
                              fmt::join(request.toolkits(), " and ")));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<v1::Variant>> ChooseVariants(const v1::JobRequest& request,
                                                        const Fleet& fleet, Strings& notes) {
  if (!request.variants().empty())
    return std::vector<v1::Variant>(request.variants().begin(), request.variants().end());
  v1::JobRequest completed = request;
  if (request.toolkits().empty()) RETURN_IF_ERROR(AddDefaultToolkits(fleet, completed, notes));
  std::vector<v1::Variant> variants(1);
  variants[0].mutable_revision()->set_snapshot(request.snapshot());
  variants[0].set_ptx_only(request.ptx_only());
  const bool names_compilers = NamesCompilers(request);
  variants[0].set_keeps_own_compilers(!names_compilers && completed.toolkits_size() == 1);
  for (const Axis& axis : Axes()) {
    ASSIGN_OR_RETURN(std::vector<AxisValue> values, ResolveValues(axis, completed, fleet));
    // A label names only what varies.
    if (values.size() == 1) values[0].label.clear();
    Multiply(axis, values, variants);
  }
  if (variants.size() == 1) {
    const bool builds_nothing = BuildsNothing(request);
    const bool uses_toolkit = !builds_nothing || names_compilers;
    const std::string& environment = variants[0].environment();
    variants[0].set_label(environment.empty() ? "its environment" : environment);
    if (uses_toolkit) variants[0].set_label(completed.toolkits(0));
    notes.push_back(
        fmt::format("There is one variant, so nothing is compared; name more with {} or --rev.",
                    builds_nothing ? "--toolkit, --environment" : "--toolkit, --flags"));
  }
  for (v1::Variant& variant : variants) {
    if (variant.label().empty()) variant.set_label("no flags");
  }
  NumberEqualLabels(variants);
  return variants;
}

void NumberEqualLabels(std::vector<v1::Variant>& variants) {
  std::map<std::string, int> uses;
  for (v1::Variant& variant : variants) {
    const int use = ++uses[variant.label()];
    if (use > 1) variant.set_label(fmt::format("{} #{}", variant.label(), use));
  }
}

}  // namespace warpwatch
