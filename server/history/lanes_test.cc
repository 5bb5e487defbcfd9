#include "server/history/lanes.h"

#include "tests/support/test_fleet.h"

namespace warpwatch {
namespace {

NightPlan Plan(const std::string& selectors, const Fleet& fleet) {
  auto sweep = Proto<v1::Sweep>("name: 'n' base: '12.4'");
  *sweep.mutable_request() = TestRequest(selectors);
  return PlanNight(sweep, fleet);
}

Strings Lanes(const NightPlan& plan) {
  Strings lanes;
  for (const v1::JobRequest& request : plan.requests) {
    for (const v1::Variant& variant : request.variants())
      lanes.push_back(variant.label() + "=" + variant.toolkit());
  }
  return lanes;
}

TEST(Lanes, SelectorsFollowTheFleetAndTheBaseIsAlwaysFirst) {
  const Fleet fleet = {
      TestWorker("a", {"12.2.140", "12.4.99", "12.4.131", "12.6.85", "13.0.88"}, kH200)};
  EXPECT_THAT(Lanes(Plan("", fleet)),
              ElementsAre("12.4=12.4.131", "12.2=12.2.140", "12.6=12.6.85", "13.0=13.0.88"));
  EXPECT_THAT(Lanes(Plan("toolkits: 'newest:2'", fleet)),
              ElementsAre("12.4=12.4.131", "12.6=12.6.85", "13.0=13.0.88"));
  EXPECT_THAT(Lanes(Plan("toolkits: 'newest'", fleet)),
              ElementsAre("12.4=12.4.131", "newest=13.0.88"));
}

TEST(Lanes, EachDriverCanBeALane) {
  const Fleet fleet = {
      TestWorker("a", {"12.4.131"}, std::string(kH200) + "other_drivers { version: '595.45' }")};
  EXPECT_THAT(Lanes(Plan("drivers: 'all'", fleet)),
              ElementsAre("12.4 driver 580=12.4.131", "12.4 driver 595=12.4.131"));
  EXPECT_EQ(Plan("", fleet).requests[0].variants(0).driver(), "580.65.06");
}

TEST(Lanes, EachHostCompilerCanBeALane) {
  v1::Worker worker = TestWorker("a", {"12.4.131"}, kH200);
  worker.mutable_inventory()->mutable_toolkits(0)->add_host_compilers()->set_name("gcc 11.3.0 (x)");
  EXPECT_THAT(Lanes(Plan("host_compilers: 'all'", {worker})),
              ElementsAre("12.4 gcc 11=12.4.131", "12.4 gcc 12=12.4.131"));
  const NightPlan plan = Plan("host_compilers: ['12', '15']", {worker});
  EXPECT_EQ(plan.requests.at(0).variants(0).host_compiler(), "12");
  EXPECT_THAT(plan.not_covered, ElementsAre("gcc 15: no online worker has it"));
  EXPECT_THAT(Plan("host_compilers: '15'", {worker}).requests, IsEmpty());
}

TEST(Lanes, WhatOnlyAnOfflineWorkerHasIsReportedAndNewestDoesNotFallBack) {
  Fleet fleet = {TestWorker("a", {"12.4.131", "12.6.85"}, kH200),
                 TestWorker("b", {"13.0.88"}, "gpus { model: 'A100' arch: 'sm_80' }")};
  fleet[1].set_online(false);
  const NightPlan plan = Plan("toolkits: 'newest'", fleet);
  EXPECT_THAT(Lanes(plan), ElementsAre("12.4=12.4.131"));
  EXPECT_THAT(plan.not_covered, ElementsAre("toolkit newest: every worker that has it is offline",
                                            "A100: b is offline"));
}

}  // namespace

}  // namespace warpwatch
