#include "server/jobs/plan.h"

#include "tests/support/test_fleet.h"

namespace warpwatch {
namespace {

const std::string kBoth = "toolkits: ['12.4', '12.6']";
const Strings kToolkits = {"12.4.131", "12.6.85"};

std::string WhyRunIsStuck(const v1::JobPlan& plan, const Fleet& fleet) {
  const auto& needs = plan.comparisons(0).runs(0).needs();
  return WhyStuck(fleet, true, {needs.begin(), needs.end()});
}

TEST(Plan, AShortVersionMeansTheNewestOnOffer) {
  const Fleet fleet = {TestWorker("a", {"12.6.77", "12.4.131"}), TestWorker("b", {"12.6.85"})};
  const v1::JobPlan plan = Must(PlanJob(TestRequest("toolkits: ['12.6', '12.6.77']"), fleet));
  EXPECT_EQ(plan.variants(0).toolkit(), "12.6.85");
  EXPECT_EQ(plan.variants(1).toolkit(), "12.6.77");
}

TEST(Plan, AnUnknownToolkitListsThoseOnOffer) {
  EXPECT_EQ(ErrorOf(PlanJob(TestRequest("toolkits: '12.3'"), {TestWorker("a", kToolkits)})),
            "toolkit 12.3 is on no worker (have 12.4.131, 12.6.85); add it with "
            "`warpwatch toolkit add 12.3`");
}

TEST(Plan, ABenchmarkWithNoBuildGetsAToolkitOnlyIfTheJobAsksForOne) {
  const auto plan = [](const std::string& options) {
    v1::JobRequest request = TestRequest(options);
    request.mutable_suite()->mutable_builds(0)->Clear();
    request.mutable_suite()->mutable_benchmarks(0)->clear_build();
    return Must(PlanJob(request, {TestWorker("a", kToolkits, kH200)}));
  };
  const auto run_labels = [&](const std::string& options) {
    Strings labels;
    const v1::JobPlan planned = plan(options);
    for (const v1::PlannedRun& run : planned.comparisons(0).runs()) {
      for (const v1::RunVariant& variant : run.spec().variants()) labels.push_back(variant.label());
    }
    return labels;
  };
  EXPECT_THAT(run_labels(""), ElementsAre("its environment"));
  EXPECT_THAT(run_labels("toolkits: ['12.6', '12.6']"), ElementsAre("12.6", "12.6 #2"));
  const v1::PlannedRun own = plan("drivers: ['580', '580']").comparisons(0).runs(0);
  EXPECT_TRUE(own.spec().variants(1).jit().keeps_own_compilers());
  EXPECT_THAT(own.needs(), Not(Contains(HasSubstr("toolkit"))));
  const v1::PlannedRun varied = plan(kBoth).comparisons(0).runs(0);
  EXPECT_TRUE(varied.spec().variants(1).must_supply_kernels());
  EXPECT_THAT(varied.needs(), Contains("toolkit " + varied.spec().variants(1).jit().toolkit()));
  EXPECT_THAT(plan("no_run: true").builds(0).unsupported_reason(), HasSubstr("runs on a GPU"));
}

TEST(Plan, ASourcePathThatNvccWouldHandToAShellIsRefused) {
  for (const char* path : {"a`id`.cu", "$x/a.cu", "a\".cu", "a,b.cu"}) {
    v1::JobRequest request = TestRequest(kBoth);
    request.mutable_suite()->mutable_builds(0)->set_sources(0, path);
    EXPECT_THAT(ErrorOf(PlanJob(request, {TestWorker("a", kToolkits)})), HasSubstr("rename"));
  }
}

TEST(Plan, FlagsThatChangeWhatTheCompilerReadsKeepVariantsApartInReplay) {
  const auto variants = [](const std::string& flags) {
    const std::string request = fmt::format(
        "variants {{ label: 'a' toolkit: '12.4.131' }} "
        "variants {{ label: 'b' toolkit: '12.6.85' flags: [{}] }}",
        flags);
    const v1::JobPlan plan =
        Must(PlanJob(TestRequest(request), {TestWorker("a", kToolkits, kH200)}));
    const v1::RunSpec& spec = plan.comparisons(0).runs(0).spec();
    return std::pair(spec.variants(0).source_key() == spec.variants(1).source_key(),
                     spec.variants(0).flags_key() == spec.variants(1).flags_key());
  };
  EXPECT_EQ(variants(""), std::pair(true, true));
  for (const char* flags : {"'-maxrregcount=64'", "'--use_fast_math'", "'-Xptxas', '-O1'"})
    EXPECT_EQ(variants(flags), std::pair(true, false)) << flags;
  for (const char* flags : {"'-DWIDE'", "'-D', 'WIDE'", "'--define-macro=WIDE'", "'-UWIDE'",
                            "'-Iother'", "'-include', 'a.h'", "'-Xcompiler=-O2,-DWIDE'"})
    EXPECT_EQ(variants(flags), std::pair(false, false)) << flags;
}

TEST(Plan, ANumberOfRoundsMeansWholeRuns) {
  const auto method = [](const std::string& more) -> absl::StatusOr<v1::Method> {
    ASSIGN_OR_RETURN(const v1::JobPlan plan,
                     PlanJob(TestRequest(kBoth + more), {TestWorker("a", kToolkits, kH200)}));
    return plan.comparisons(0).runs(0).spec().effort().method();
  };
  EXPECT_EQ(Must(method("")), v1::METHOD_AUTO);
  EXPECT_EQ(Must(method("rounds: 3")), v1::METHOD_PROCESS);
  EXPECT_THAT(ErrorOf(method("rounds: 3 method: METHOD_LAUNCH")), HasSubstr("--method process"));
}

TEST(Plan, VariantsShareAHostCompilerWhereTheyCan) {
  v1::Worker worker = TestWorker("a", kToolkits);
  auto& compilers = *worker.mutable_inventory()->mutable_toolkits(1)->mutable_host_compilers();
  compilers.Add()->set_name("gcc 14");
  compilers.SwapElements(0, 1);
  EXPECT_EQ(Must(PlanJob(TestRequest(kBoth), {worker})).builds(1).spec().host_compiler(), "gcc 12");
}

TEST(Plan, HostCompilersAreVariantsAndOneThatAToolkitRefusesIsUnsupported) {
  v1::Worker worker = TestWorker("a", kToolkits);
  worker.mutable_inventory()->mutable_toolkits(1)->add_host_compilers()->set_name("gcc 14.2.0 (x)");
  const v1::JobPlan plan =
      Must(PlanJob(TestRequest(kBoth + "host_compilers: ['12', '14']"), {worker}));
  ASSERT_EQ(plan.variants_size(), 4);
  EXPECT_EQ(plan.variants(3).label(), "12.6 gcc 14");
  EXPECT_EQ(plan.builds(2).spec().host_compiler(), "gcc 12");
  EXPECT_EQ(plan.builds(3).spec().host_compiler(), "gcc 14.2.0 (x)");
  EXPECT_EQ(plan.builds(1).unsupported_reason(),
            "toolkit 12.4.131 accepts no GCC 14 on worker a; it accepts 12");
  EXPECT_THAT(ErrorOf(PlanJob(TestRequest("host_compilers: '1'"), {worker})),
              HasSubstr("(have 12, 14.2.0)"));
  EXPECT_THAT(ErrorOf(PlanJob(TestRequest("host_compilers: 'clang'"), {worker})),
              HasSubstr("not a GCC version"));
}

TEST(Plan, OnlyAWorkerThatSetsCcAndCxxTakesABuildWithAChosenHostCompiler) {
  v1::Worker old = TestWorker("a", kToolkits);
  old.mutable_inventory()->mutable_features()->DeleteSubrange(1, 1);
  const auto why_stuck = [&](const std::string& more) {
    const v1::JobPlan plan = Must(PlanJob(TestRequest(kBoth + more), {old}));
    return WhyStuck({old}, false, {plan.builds(0).needs().begin(), plan.builds(0).needs().end()});
  };
  EXPECT_EQ(why_stuck(""), "");
  EXPECT_THAT(why_stuck("host_compilers: '12'"), HasSubstr("lacks support for host-compiler-1"));
}

TEST(Plan, AChosenHostCompilerIsTakenFromAWorkerThatSetsCcAndCxx) {
  v1::Worker old = TestWorker("a", kToolkits);
  old.mutable_inventory()->mutable_features()->DeleteSubrange(1, 1);
  old.mutable_inventory()->mutable_toolkits(0)->mutable_host_compilers(0)->set_name("gcc 12.1");
  const Fleet fleet = {old, TestWorker("b", kToolkits)};
  const v1::JobPlan plan =
      Must(PlanJob(TestRequest("toolkits: '12.4' host_compilers: '12'"), fleet));
  EXPECT_EQ(plan.builds(0).spec().host_compiler(), "gcc 12");
}

TEST(Plan, AHostCompilerForNvccAloneLeavesTheProjectsOwnCompilers) {
  const v1::JobRequest request = TestRequest(
      "variants { label: 'a' toolkit: '12.4.131' host_compiler: '12' host_compiler_for_nvcc_only: "
      "true }");
  const v1::BuildSpec spec = Must(PlanJob(request, {TestWorker("a", kToolkits)})).builds(0).spec();
  EXPECT_EQ(spec.host_compiler(), "gcc 12");
  EXPECT_FALSE(spec.pins_host_compiler());
}

TEST(Plan, AllVariantsGetAnOlderRecipeOnlyIfOneNeedsAnOlderWorker) {
  v1::Worker old = TestWorker("old", kToolkits);
  old.mutable_inventory()->mutable_features()->DeleteSubrange(3, 6);
  const v1::JobPlan current =
      Must(PlanJob(TestRequest(kBoth), {old, TestWorker("new", kToolkits)}));
  EXPECT_THAT(current.builds(0).needs(), Contains("support for build-5"));
  EXPECT_THAT(current.notes(), Not(Contains(HasSubstr("older warpwatch"))));

  const v1::JobPlan mixed =
      Must(PlanJob(TestRequest(kBoth), {old, TestWorker("new", {"12.6.85"})}));
  for (const v1::PlannedBuild& build : mixed.builds())
    EXPECT_THAT(build.needs(), Contains("support for build-1"));
  EXPECT_THAT(mixed.notes(), Contains(HasSubstr("older warpwatch")));
}

TEST(Plan, WhatAToolkitLacksIsUnsupported) {
  v1::Worker worker = TestWorker("a", {"12.4.131", "12.6.85", "13.0.88"});
  worker.mutable_inventory()->mutable_toolkits(0)->clear_archs();
  worker.mutable_inventory()->mutable_toolkits(1)->clear_host_compilers();
  v1::JobRequest request = TestRequest("toolkits: ['12.4', '12.6', '13.0']");
  request.mutable_suite()->mutable_builds(0)->add_libraries("cufft");
  const v1::JobPlan plan = Must(PlanJob(request, {worker}));
  EXPECT_THAT(plan.builds(0).unsupported_reason(), HasSubstr("cannot build for sm_90"));
  EXPECT_THAT(plan.builds(1).unsupported_reason(), HasSubstr("accepts none of the host compilers"));
  EXPECT_THAT(plan.builds(2).unsupported_reason(), HasSubstr("lacks cufft"));
}

TEST(Plan, OnlyALocalFarmFallsBackToCompileOnly) {
  const Fleet fleet = {TestWorker("a", kToolkits)};
  const auto local = Must(PlanJob(TestRequest(kBoth + "compile_only_without_gpu: true"), fleet));
  EXPECT_THAT(local.comparisons(0).runs(), IsEmpty());
  EXPECT_THAT(local.notes(), Contains(HasSubstr("nothing is timed")));
  EXPECT_THAT(WhyRunIsStuck(Must(PlanJob(TestRequest(kBoth), fleet)), fleet),
              HasSubstr("no online worker has a GPU"));
}

TEST(Plan, EachGpuModelGetsItsOwnArchAndRun) {
  const Fleet fleet = {TestWorker("a", kToolkits, kH200), TestWorker("b", {}, R"pb(
                         gpus { model: "NVIDIA A100-SXM4-80GB" arch: "sm_80" }
                         driver { version: "550.54" cuda_version: "12.4" })pb")};
  const v1::JobPlan plan = Must(PlanJob(TestRequest(kBoth + "gpus: ['h200', 'A100']"), fleet));
  ASSERT_EQ(plan.comparisons_size(), 2);
  EXPECT_EQ(plan.comparisons(0).arch() + plan.comparisons(1).arch(), "sm_90sm_80");
  EXPECT_THAT(WhyRunIsStuck(Must(PlanJob(TestRequest(kBoth + "gpus: 'A10'"), fleet)), fleet),
              HasSubstr("lacks a GPU with \"a10\" in its name"));
}

TEST(Plan, ARunThatNoWorkerCanTakeSaysWhatIsMissing) {
  Fleet fleet = {TestWorker("a", kToolkits, kH200)};
  const auto why = [&](const std::string& more) {
    return WhyRunIsStuck(Must(PlanJob(TestRequest(kBoth + more), fleet)), fleet);
  };
  EXPECT_EQ(why("drivers: '580'"), "");
  EXPECT_THAT(why("drivers: '58'"), HasSubstr("lacks driver 58"));
  EXPECT_THAT(why("labels { key: 'rack' value: 'b' }"), HasSubstr("lacks label rack=b"));
  fleet[0].set_online(false);
  EXPECT_EQ(why(""), "worker a could take it, but is offline");
}

}  // namespace
}  // namespace warpwatch
