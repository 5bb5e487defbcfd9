#include "server/explain/setting_builds.h"

#include <set>

#include "lib/compare/verdict.h"
#include "lib/toolkit/options.h"
#include "server/explain/patches.h"

namespace warpwatch {
namespace {

// The digests of the instances' code. No value if one is missing, or cannot be launched.
std::optional<Strings> LaunchableCodeOf(const KernelRows& instances, const v1::Comparison& built) {
  Strings digests;
  for (const v1::KernelComparison* instance : instances) {
    const v1::KernelComparison* row = FindRow(built, *instance);
    if (row == nullptr || row->code_digest().empty() ||
        row->candidate().max_block_threads() < LargestBlockLaunched(*instance))
      return std::nullopt;
    digests.push_back(row->code_digest());
  }
  return digests;
}

}  // namespace

bool CanBeReassembled(const v1::Side& side) {
  const auto needs_more_than_ptxas = [](const NvccOption& option) {
    return option.DefersCodeGeneration() || option.Is({"-G", "--device-debug"});
  };
  return std::ranges::none_of(side.calls(), [&](const v1::CompilerCall& call) {
    return std::ranges::any_of(GroupNvccOptions({call.arguments().begin(), call.arguments().end()}),
                               needs_more_than_ptxas);
  });
}

SettingBuilds::SettingBuilds(Lab& lab, const ListedCode& code, const KernelRows& rows,
                             bool needs_program) {
  const v1::Inquiry& inquiry = lab.inquiry();
  const bool reassembles = !needs_program && CanBeReassembled(inquiry.comparison().candidate());
  is_awaited_ = !reassembles && code.is_awaited();
  if (is_awaited_) return;
  v1::Variant plain = lab.candidate();
  if (reassembles) plain.mutable_reassembly()->set_artifact(inquiry.candidate().artifact());
  for (const v1::KernelComparison* row : rows) {
    std::vector<v1::KernelSetting> settings = SettingsToTry(inquiry.comparison(), *row);
    if (variants_.size() < settings.size()) variants_.resize(settings.size(), plain);
    for (std::size_t i = 0; i < settings.size(); ++i) {
      if (!reassembles) settings[i].set_place(code.PlaceOf(row->name()));
      *variants_[i].add_settings() = std::move(settings[i]);
    }
  }
  for (const v1::Variant& variant : variants_) {
    builds_.push_back(lab.Try(variant, v1::CARE_BUILD, "settings"));
    is_awaited_ |= builds_.back() == nullptr;
  }
}

std::optional<DistinctSettings> SettingBuilds::DistinctFor(const KernelRows& instances) const {
  if (is_awaited_) return std::nullopt;
  Strings own_code;
  for (const v1::KernelComparison* instance : instances)
    own_code.push_back(instance->code_digest());
  std::set<Strings> seen = {own_code};
  DistinctSettings distinct;
  for (std::size_t i = 0; i < variants_.size(); ++i) {
    const auto& settings = variants_[i].settings();
    const auto setting =
        std::ranges::find(settings, instances.front()->name(), &v1::KernelSetting::kernel);
    if (setting == settings.end()) continue;
    if (std::optional<std::string> reason = WhyNotBuilt(*instances.front(), *builds_[i])) {
      ++distinct.failed;
      distinct.reason = *std::move(reason);
      continue;
    }
    const std::optional<Strings> code = LaunchableCodeOf(instances, builds_[i]->comparison);
    if (code && seen.insert(*code).second)
      distinct.usable.push_back({*setting, variants_[i], builds_[i]});
  }
  return distinct;
}

}  // namespace warpwatch
