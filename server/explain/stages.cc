#include "server/explain/stages.h"

#include <algorithm>

#include "lib/compare/origins.h"
#include "lib/variants/differences.h"
#include "lib/variants/values.h"

namespace warpwatch {
namespace {

bool MayBeALibrary(const Symptom& symptom) {
  const v1::Inquiry& inquiry = symptom.lab().inquiry();
  const v1::BuildSpec& spec = inquiry.candidate().spec();
  const v1::KernelComparison& row = symptom.row();
  if (IsFromCompilerLibrary(row.origin())) return true;
  const auto is_library = [&](const v1::Difference& difference) {
    return difference.what() == kLoadedLibrariesDifference ||
           std::ranges::count(spec.libraries(), difference.what(), &v1::Library::name) > 0;
  };
  // A project's own build may link libraries that the manifest does not name.
  const bool may_link_any = !spec.libraries().empty() || !spec.build().command().empty();
  // The code of a library's kernel is unknown, since the job did not compile it.
  const bool may_be_library_kernel = !row.has_same_code();
  const bool libraries_differ = std::ranges::any_of(inquiry.comparison().differences(), is_library);
  const bool own_code_explains_it =
      row.has_same_code() && !row.same_code() && !symptom.is_unplaced_failure();
  return symptom.needs_run() && may_link_any && (libraries_differ || may_be_library_kernel) &&
         !own_code_explains_it;
}

struct MixedResult {
  bool awaited = false;
  // How much of the step from the good toolkit to the bad one it shows. No value if it did not
  // work.
  std::optional<double> share;
};

MixedResult TryMixed(const v1::Variant& variant, Symptom& symptom, const Cause& cause,
                     v1::Explanation& explanation) {
  const std::optional<v1::Trial> trial = symptom.Probe(variant, "stage");
  if (!trial) return {.awaited = true};
  *explanation.add_crossings() = *trial;
  if (!trial->has_harm()) return {};
  return {.share = (trial->harm() - cause.good_harm) / (cause.bad_harm - cause.good_harm)};
}

// Shapley split: average ptxas's effect over both versions of the front end. At least one of the
// two mixed toolchains must have worked.
double PtxasShare(std::optional<double> with_new_ptxas, std::optional<double> with_new_front_end) {
  if (!with_new_front_end) return *with_new_ptxas;
  if (!with_new_ptxas) return 1 - *with_new_front_end;
  return (*with_new_ptxas + 1 - *with_new_front_end) / 2;
}

}  // namespace

std::optional<StageShares> SplitToolkitShare(Symptom& symptom, const Cause& cause,
                                             v1::Explanation& explanation) {
  const Axis& libraries = AxisOf(AxisId::kLibraries);
  const Axis& ptxas = AxisOf(AxisId::kPtxas);
  const std::string& good = cause.good.toolkit();
  const std::string& bad = cause.bad.toolkit();
  // A stage that both sides take from one other toolkit cannot be to blame.
  const auto varies = [&](const Axis& axis) {
    return EffectiveValue(axis, cause.good) != EffectiveValue(axis, cause.bad);
  };

  StageShares shares;
  double rest = 1;
  if (varies(libraries) && MayBeALibrary(symptom)) {
    const MixedResult old_libraries =
        TryMixed(WithVersion(cause.bad, libraries, good), symptom, cause, explanation);
    if (old_libraries.awaited) return std::nullopt;
    if (old_libraries.share) {
      rest = *old_libraries.share;
      shares[v1::STAGE_LIBRARY] = 1 - rest;
    }
  }
  if (rest > kBlamedShare && varies(ptxas) && !cause.bad.ptx_only()) {
    const MixedResult new_front_end =
        TryMixed(WithVersion(cause.bad, ptxas, good), symptom, cause, explanation);
    const MixedResult new_ptxas =
        TryMixed(WithVersion(cause.good, ptxas, bad), symptom, cause, explanation);
    if (new_front_end.awaited || new_ptxas.awaited) return std::nullopt;
    if (!new_front_end.share && !new_ptxas.share) return shares;
    shares[v1::STAGE_PTXAS] = PtxasShare(new_ptxas.share, new_front_end.share);
    rest -= shares[v1::STAGE_PTXAS];
  }
  shares[v1::STAGE_FRONT_END] = rest;
  return shares;
}

}  // namespace warpwatch
