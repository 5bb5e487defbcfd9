#include "server/history/reruns.h"

#include "server/jobs/plan.h"
#include "tests/support/test_fleet.h"

namespace warpwatch {
namespace {

// "k" went from 100 to 120 µs. `good` and `bad` are text for the two entries.
v1::Rerun SlowdownRerun(const std::string& good = "", const std::string& bad = "") {
  const auto common = Proto<v1::Entry>(R"pb(
    toolkit: "12.4.131"
    driver: "580.65.06"
    gpu_uuid: "GPU-1"
    track { suite: "suite" benchmark: "app" arch: "sm_90" gpu: "NVIDIA H200" })pb");
  auto rerun = Proto<v1::Rerun>(
      "suspects { name: 'k' measure: 'time' before: 100e-6 after: 120e-6 ratio: 1.2 }");
  *rerun.mutable_good() = common;
  *rerun.mutable_bad() = common;
  rerun.mutable_good()->MergeFrom(Proto<v1::Entry>(good));
  rerun.mutable_bad()->MergeFrom(Proto<v1::Entry>(bad));
  return rerun;
}

v1::Comparison RerunResult(double old_microseconds, double ratio, v1::Verdict verdict) {
  auto comparison = Proto<v1::Comparison>(R"pb(
    base { state: SIDE_STATE_TIMED }
    candidate { state: SIDE_STATE_TIMED }
    kernels { name: "k" base_launches: 1 })pb");
  v1::KernelComparison& row = *comparison.mutable_kernels(0);
  row.set_base_seconds(old_microseconds * 1e-6);
  row.set_ratio(ratio);
  row.set_verdict(verdict);
  return comparison;
}

const v1::Comparison kNewIsSlower = RerunResult(100, 1.2, v1::VERDICT_SLOWER);
const v1::Comparison kBothAreSlow = RerunResult(120, 1, v1::VERDICT_SAME);
const v1::Comparison kBothAreFast = RerunResult(100, 1, v1::VERDICT_SAME);

std::optional<Blame> BlameOf(const v1::Rerun& rerun, const v1::Comparison* same_gpu,
                             const v1::Comparison* other_gpu = nullptr) {
  return BlameFor(rerun.suspects(0), rerun, same_gpu, other_gpu);
}

Strings BlamedNames(const v1::Rerun& rerun, Blame blame) {
  Strings names;
  for (const v1::Difference& change : BlamedChanges(rerun, blame, &kNewIsSlower))
    names.push_back(change.what());
  return names;
}

TEST(Reruns, WhatTheOldBuildDoesDecidesTheBlame) {
  const v1::Rerun new_toolkit = SlowdownRerun("", "toolkit: '12.6.85'");
  const v1::Rerun new_driver = SlowdownRerun("", "driver: '595.45'");
  EXPECT_EQ(BlameOf(new_toolkit, &kNewIsSlower), Blame::kCode);
  EXPECT_EQ(BlameOf(new_driver, &kNewIsSlower), Blame::kDriver);
  EXPECT_EQ(BlameOf(new_driver, &kBothAreSlow), Blame::kDriver);
  EXPECT_EQ(BlameOf(new_toolkit, &kBothAreSlow), Blame::kMachine);
  EXPECT_EQ(BlameOf(new_toolkit, &kBothAreSlow, &kBothAreSlow), Blame::kMachine);
  EXPECT_EQ(BlameOf(new_toolkit, &kBothAreSlow, &kBothAreFast), Blame::kGpu);
  EXPECT_EQ(BlameOf(new_toolkit, &kBothAreFast), std::nullopt);
  EXPECT_EQ(BlameOf(new_toolkit, nullptr), Blame::kUnconfirmed);
}

TEST(Reruns, OneBadNightNeedsTheRerunToReproduceIt) {
  v1::Rerun rerun = SlowdownRerun("", "toolkit: '12.6.85'");
  rerun.mutable_suspects(0)->set_lone(true);
  EXPECT_EQ(BlameOf(rerun, &kNewIsSlower), Blame::kCode);
  EXPECT_EQ(BlameOf(rerun, &kBothAreSlow), std::nullopt);
  EXPECT_EQ(BlameOf(rerun, nullptr), std::nullopt);
}

TEST(Reruns, ASmallPartOfTheSlowdownDoesNotReproduceItAndNoiseCannotTell) {
  const v1::Suspect suspect = SlowdownRerun().suspects(0);
  EXPECT_EQ(Reproduces(RerunResult(100, 1.03, v1::VERDICT_SLOWER), suspect), false);
  v1::Comparison noisy = RerunResult(100, 1.03, v1::VERDICT_INCONCLUSIVE);
  noisy.mutable_kernels(0)->set_ratio_high(1.15);
  EXPECT_EQ(Reproduces(noisy, suspect), std::nullopt);
  noisy.mutable_kernels(0)->set_ratio_high(1.05);
  EXPECT_EQ(Reproduces(noisy, suspect), false);
}

TEST(Reruns, MoreSpillStoresReproduceASpillRegressionEvenWithFewerLoads) {
  v1::Suspect suspect = SlowdownRerun().suspects(0);
  suspect.set_measure("spills");
  v1::Comparison rerun = kBothAreFast;
  rerun.mutable_kernels(0)->MergeFrom(Proto<v1::KernelComparison>(R"pb(
    base { spill_store_bytes: 100 spill_load_bytes: 400 }
    candidate { spill_store_bytes: 200 spill_load_bytes: 200 })pb"));
  EXPECT_EQ(Reproduces(rerun, suspect), true);
  rerun.mutable_kernels(0)->mutable_candidate()->set_spill_store_bytes(100);
  EXPECT_EQ(Reproduces(rerun, suspect), false);
}

TEST(Reruns, OnlyTheChangesThatTheRerunComparedAreBlamed) {
  const v1::Rerun rerun = SlowdownRerun(
      "workload: 'a'", "toolkit: '12.6.85' driver: '595.45' workload: 'b' gpu_uuid: 'GPU-2'");
  EXPECT_THAT(BlamedNames(rerun, Blame::kCode), ElementsAre("toolkit"));
  EXPECT_THAT(BlamedNames(rerun, Blame::kDriver), ElementsAre("driver"));
  EXPECT_THAT(BlamedNames(rerun, Blame::kGpu), ElementsAre("gpu"));
  EXPECT_THAT(BlamedNames(rerun, Blame::kUnconfirmed),
              ElementsAre("toolkit", "driver", "workload"));
}

class RerunJobs : public testing::Test {
 protected:
  RerunJobs() { fleet_[1].mutable_inventory()->mutable_gpus(0)->set_uuid("GPU-2"); }

  std::vector<v1::JobRequest> Requests() const {
    return RerunRequests(rerun_, plan_, plan_, fleet_);
  }

  Fleet fleet_ = {TestWorker("a", {"12.4.131", "12.6.85"}, kH200), TestWorker("b", {}, kH200)};
  const v1::JobPlan plan_ =
      Must(PlanJob(TestRequest("toolkits: ['12.4', '12.6'] host_compilers: '12'"), fleet_));
  v1::Rerun rerun_ =
      SlowdownRerun("driver: '550.54'", "toolkit: '12.6.85' variant: 1 gpu_uuid: 'GPU-2'");
};

TEST_F(RerunJobs, OnlyASlowerBuildOfOneSourceIsConfirmedByReplay) {
  const auto replays = [&](const std::string& good, const std::string& bad) {
    rerun_ = SlowdownRerun(good, bad);
    return Requests().at(0).rounds() == 0;
  };
  EXPECT_TRUE(replays("", "toolkit: '12.6.85' variant: 1"));
  EXPECT_FALSE(replays("", ""));
  EXPECT_FALSE(replays("driver: '550.54'", "toolkit: '12.6.85' variant: 1"));
  EXPECT_FALSE(replays("source: 'a'", "source: 'b' toolkit: '12.6.85' variant: 1"));
}

TEST_F(RerunJobs, TheSameBuildsRunOnTheBadResultsGpuAndThenOnAnother) {
  const std::vector<v1::JobRequest> requests = Requests();
  ASSERT_EQ(requests.size(), 2);
  EXPECT_EQ(requests[0].gpu_uuid(), "GPU-2");
  EXPECT_EQ(requests[1].gpu_uuid(), "GPU-1");
  EXPECT_EQ(requests[0].exact_builds(1).DebugString(), plan_.builds(1).spec().DebugString());
  // The good night's driver is gone.
  EXPECT_EQ(requests[0].variants(0).driver(), "580.65.06");
}

TEST_F(RerunJobs, ABuildThatWasRenamedHasItsNewNameOnBothSides) {
  v1::JobRequest request = plan_.request();
  request.mutable_suite()->mutable_builds(0)->set_name("renamed");
  request.mutable_suite()->mutable_benchmarks(0)->set_build("renamed");
  const v1::JobPlan renamed = Must(PlanJob(request, fleet_));
  const v1::JobPlan rerun =
      Must(PlanJob(RerunRequests(rerun_, plan_, renamed, fleet_).at(0), fleet_));
  EXPECT_EQ(rerun.builds(0).spec().build().name(), "renamed");
  EXPECT_EQ(rerun.builds(1).spec().build().name(), "renamed");
}

TEST_F(RerunJobs, AnOfflineGpuIsReplacedByOneOther) {
  fleet_[1].set_online(false);
  ASSERT_EQ(Requests().size(), 1);
  EXPECT_EQ(Requests()[0].gpu_uuid(), "GPU-1");
}

TEST_F(RerunJobs, ResourcesAloneNeedNoGpu) {
  rerun_.mutable_suspects(0)->set_measure("spills");
  ASSERT_EQ(Requests().size(), 1);
  EXPECT_TRUE(Requests()[0].no_run());
  EXPECT_EQ(BlameOf(rerun_, nullptr), Blame::kCode);
}

TEST_F(RerunJobs, ARetestBuildsAfreshWithTheNewToolkitAndTheLanesHostCompiler) {
  rerun_.set_retested_regression(3);
  rerun_.mutable_bad()->set_toolkit("13.0.88");
  ASSERT_EQ(Requests().size(), 1);
  EXPECT_THAT(Requests()[0].exact_builds(), IsEmpty());
  EXPECT_EQ(Requests()[0].variants(1).toolkit(), "13.0.88");
  EXPECT_EQ(Requests()[0].variants(1).host_compiler(), "12");
}

}  // namespace
}  // namespace warpwatch
