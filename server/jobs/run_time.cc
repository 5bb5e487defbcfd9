#include "server/jobs/run_time.h"

#include <fmt/ranges.h>

#include "lib/suite/no_build.h"
#include "lib/variants/values.h"

namespace warpwatch {
namespace {

// Whether the variants differ, but only in their compilers.
bool DifferOnlyInCompilers(const v1::Variant& first, const v1::Variant& second) {
  bool differ = false;
  for (const Axis& axis : Axes()) {
    if (EffectiveValue(axis, first) == EffectiveValue(axis, second)) continue;
    if (!axis.decides_compilers()) return false;
    differ = true;
  }
  return differ;
}

// A replay runs only the base's program.
bool StartsProgram(const v1::JobPlan& plan, const v1::PlannedBuild& build) {
  const v1::Pass pass = plan.request().effort().focus().pass();
  return build.variant() == 0 || (pass != v1::PASS_SCREEN && pass != v1::PASS_CAPTURE);
}

bool LinksCompiler(const v1::BuildSpec& spec) {
  return std::ranges::any_of(spec.libraries(), [](const v1::Library& library) {
    return library.name() == "nvrtc" || library.name() == "nvJitLink";
  });
}

void PlanEnvironment(const v1::JobRequest& request, const std::string& name,
                     v1::RunVariant& variant, Strings& needs) {
  v1::EnvironmentSpec& environment = *variant.mutable_environment();
  environment.set_name(name);
  if (request.environment_files().contains(name))
    environment.set_file(request.environment_files().at(name));
  needs.push_back(FeatureNeed(kJitFeature));
  if (IsOfferedEnvironment(name, request)) needs.push_back(EnvironmentNeed(name));
}

}  // namespace

std::string WhyNoBuildCannotRun(const v1::JobPlan& plan, const v1::PlannedBuild& build,
                                const Target& target) {
  // An investigation, which lists its variants, builds each before it runs any.
  if (!target.timed) return plan.request().variants().empty() ? kWhyNoBuildNeedsGpu : "";
  if (!UsesToolkit(build.spec()) || !StartsProgram(plan, build) || target.offers.empty()) return "";
  const Strings needs = CompilerNeeds(build.spec());
  const auto suffices = [&](const Strings& offers) { return Satisfies(offers, needs); };
  if (std::ranges::any_of(target.offers, suffices)) return "";
  return fmt::format("it compiles as it runs, and no worker with the {} has {}", target.gpu,
                     fmt::join(needs, " and "));
}

Strings PlanRunTime(const v1::JobPlan& plan, const v1::Benchmark& benchmark,
                    const v1::PlannedBuild& build, v1::RunVariant& variant) {
  const v1::Variant& requested = plan.variants(static_cast<int>(build.variant()));
  const v1::BuildSpec& spec = build.spec();
  Strings needs;
  if (!requested.environment().empty())
    PlanEnvironment(plan.request(), requested.environment(), variant, needs);
  const bool has_no_build = IsNoBuild(spec.build());
  if (!has_no_build && !benchmark.jit() && !LinksCompiler(spec)) return needs;
  *variant.mutable_jit() = spec;
  variant.mutable_jit()->clear_build();
  variant.set_must_supply_kernels(
      has_no_build && std::ranges::any_of(plan.variants(), [&](const v1::Variant& other) {
        return DifferOnlyInCompilers(requested, other);
      }));
  // A program that only links a compiler brings it along, and so can run on any worker.
  if (!has_no_build && !benchmark.jit()) return needs;
  needs.push_back(FeatureNeed(kJitFeature));
  if (UsesToolkit(spec) && StartsProgram(plan, build))
    std::ranges::move(CompilerNeeds(spec), std::back_inserter(needs));
  return needs;
}

}  // namespace warpwatch
