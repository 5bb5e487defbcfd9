#include "server/explain/investigate.h"

#include "lib/text/version.h"
#include "server/explain/case.h"
#include "server/jobs/plan.h"
#include "tests/support/property.h"
#include "tests/support/test_fleet.h"
#include "tests/support/test_runs.h"

namespace warpwatch {
namespace {

// What a variant does in a made-up world: the times of "k" and "other", or why it fails.
struct Behaviour {
  double microseconds = 100;
  double other_microseconds = 100;
  bool builds = true;
  bool launches = true;
  // Whether "k" writes the right output, which only replay can tell.
  bool is_right = true;
};

// A farm that has only plans and results.
class World {
 public:
  World(const Strings& toolkits, std::function<Behaviour(const v1::Variant&)> behave)
      : fleet_{TestWorker("w", toolkits, kH200)}, behave_(std::move(behave)) {}

  // Has a toolkit, given by its position, accept these GCC versions.
  void Accept(int toolkit, const Strings& versions) {
    auto& compilers =
        *fleet_[0].mutable_inventory()->mutable_toolkits(toolkit)->mutable_host_compilers();
    compilers.Clear();
    for (const std::string& version : versions)
      compilers.Add()->set_name("gcc " + version + " (Debian)");
  }

  v1::Explanation Explain(const std::string& job, const std::string& options = "") {
    const v1::Case all = Must(MakeCase(
        Do(TestRequest(job)),
        Proto<v1::StartInvestigationRequest>(fmt::format("kernel: '{}' {}", subject, options)),
        fleet_));
    for (std::vector<EndedStep> steps; steps.size() < 100;) {
      Turn turn = Investigate(all, steps);
      notes = {turn.report.notes().begin(), turn.report.notes().end()};
      if (turn.wanted.empty()) return turn.report.kernels(0);
      for (const WantedStep& wanted : turn.wanted)
        steps.push_back({wanted.step, Do(wanted.request)});
    }
    throw std::runtime_error("it does not end");
  }

  std::string subject = "k";
  bool compares_outputs = false;
  std::set<std::string> built_toolkits;
  Strings notes;

 private:
  StoredJob Do(const v1::JobRequest& request) {
    StoredJob job{.plan = Must(PlanJob(request, fleet_))};
    job.summary.set_state(v1::JOB_STATE_FINISHED);
    for (v1::PlannedBuild& build : *job.plan.mutable_builds()) {
      if (!build.unsupported_reason().empty()) continue;
      const Behaviour behaviour = BehaviourOf(job.plan, build.variant());
      built_toolkits.insert(build.spec().toolkit());
      build.set_task(std::ssize(job.tasks) + 1);
      *job.tasks[build.task()].result.mutable_build() = Proto<v1::BuildResult>(
          !behaviour.builds
              ? "outcome: BUILD_OUTCOME_FAILED"
              : fmt::format("outcome: BUILD_OUTCOME_BUILT runnable: true artifact: 'a' "
                            "kernels {{ mangled_name: 'k' code_digest: '{} {}' resources {{ "
                            "registers: 110 }} }}"
                            "kernels {{ mangled_name: 'other' code_digest: '{} {}' }}",
                            behaviour.microseconds, behaviour.is_right,
                            behaviour.other_microseconds, behaviour.launches));
    }
    for (v1::PlannedRun& planned : *job.plan.mutable_comparisons(0)->mutable_runs()) {
      planned.set_task(std::ssize(job.tasks) + 1);
      v1::RunResult& run = *job.tasks[planned.task()].result.mutable_run();
      for (const v1::RunVariant& variant : planned.spec().variants())
        AddRun(variant.index(), BehaviourOf(job.plan, variant.index()), run);
      if (compares_outputs) AddReplay(job.plan, planned.spec(), run);
    }
    return job;
  }

  // The variant is given the host compiler that the planner chose for it.
  Behaviour BehaviourOf(const v1::JobPlan& plan, std::uint32_t index) const {
    v1::Variant variant = plan.variants(static_cast<int>(index));
    variant.set_host_compiler(
        GccVersion(plan.builds(static_cast<int>(index)).spec().host_compiler()));
    return behave_(variant);
  }

  static void AddRun(std::uint32_t index, const Behaviour& behaviour, v1::RunResult& run) {
    const v1::RunResult alone = TestRun(
        {{256, 10, behaviour.microseconds}, {256, 10, behaviour.other_microseconds, 0.0005, 1}},
        {});
    *run.mutable_kernel_names() = alone.kernel_names();
    *run.add_variants() = Proto<v1::VariantRun>(fmt::format(
        "index: {} driver: '580.65.06' outcome: {}", index,
        behaviour.launches
            ? "RUN_OUTCOME_MEASURED"
            : "RUN_OUTCOME_BROKEN rejected_launches { mangled_name: 'other' error: 701 }"));
    for (const v1::ProcessRecord& process : alone.processes()) {
      if (process.variant() == 0) (*run.add_processes() = process).set_variant(index);
    }
  }

  // A replay of each kernel's first launch. Only a variant with the base's flags has a referee.
  void AddReplay(const v1::JobPlan& plan, const v1::RunSpec& spec, v1::RunResult& run) const {
    if (spec.effort().method() != v1::METHOD_AUTO) return;
    run.set_method(v1::METHOD_PROCESS);
    run.set_guide(0);
    v1::Replay& replay = *run.add_processes()->mutable_replay();
    const auto difference = Proto<v1::OutputDifference>("argument: 1 type: 'i32' elements: 5");
    for (const int sample : {0, 1}) {
      v1::ReplayedLaunch& launch = *replay.add_launches() = Proto<v1::ReplayedLaunch>(
          fmt::format("sample: {} compared_outputs: true changed_memory: true", sample));
      for (const v1::RunVariant& variant : spec.variants()) {
        v1::ReplayedBuild& build = *launch.add_builds();
        build.set_variant(variant.index());
        build.set_refereed(variant.flags_key() == spec.variants(0).flags_key());
        build.set_referees_agree(build.refereed());
        if (sample == 1 || BehaviourOf(plan, variant.index()).is_right) continue;
        *build.add_differences() = difference;
        if (build.refereed()) *build.add_referee_differences() = difference;
      }
    }
  }

  Fleet fleet_;
  std::function<Behaviour(const v1::Variant&)> behave_;
};

int Minor(const std::string& version) { return VersionNumbers(version).at(1); }
int PtxasOf(const v1::Variant& variant) {
  return Minor(variant.ptxas_toolkit().empty() ? variant.toolkit() : variant.ptxas_toolkit());
}
bool Has(const v1::Variant& variant, const std::string& flag) {
  return std::ranges::count(variant.flags(), flag) > 0;
}

Strings Toolkits(int count) {
  Strings versions;
  for (int minor = 0; minor < count; ++minor) versions.push_back(fmt::format("12.{}.1", minor));
  return versions;
}

TEST(Investigation, BisectingBuildsAboutTheLogarithmOfTheToolkits) {
  ExpectAlways([] {
    const int count = *rc::gen::inRange(2, 34), first_bad = *rc::gen::inRange(1, count);
    World world(Toolkits(count), [&](const v1::Variant& variant) {
      return Behaviour{PtxasOf(variant) >= first_bad ? 120.0 : 100.0};
    });
    const v1::Explanation found =
        world.Explain(fmt::format("toolkits: ['12.0', '12.{}']", count - 1));
    RC_ASSERT(Minor(found.first_bad()) == first_bad && Minor(found.last_good()) == first_bad - 1);
    RC_ASSERT(found.stages_size() == 1 && found.stages(0) == v1::STAGE_PTXAS);
    RC_ASSERT(static_cast<double>(world.built_toolkits.size()) <=
              2 + std::ceil(std::log2(count - 1)));
  });
}

TEST(Investigation, ItSkipsWhatCannotBuildAndFindsWhereItIsGoodAgain) {
  World world(Toolkits(9), [](const v1::Variant& variant) {
    const int minor = Minor(variant.toolkit());
    return Behaviour{.microseconds = minor >= 2 && minor < 7 ? 150.0 : 100.0,
                     .builds = minor != 2 && minor != 8};
  });
  EXPECT_EQ(world.Explain("toolkits: ['12.0', '12.4']").summary(),
            "k is 50% slower since 12.3.1 (or 12.2.1, which could not be tried); the front end is "
            "responsible; toolkit 12.7.1 restores it. "
            "Correctness is unverified: only the benchmark's exit status is checked.");
}

TEST(Investigation, ABrokenKernelIsTriedWithoutOptimisationAndItsExitStatusIsACheck) {
  World world(Toolkits(2), [](const v1::Variant& variant) {
    return Behaviour{.launches = Minor(variant.toolkit()) == 0 || Has(variant, "-Xptxas=-O0")};
  });
  world.subject = "other";
  const v1::Explanation found = world.Explain("toolkits: ['12.0', '12.1']");
  ASSERT_THAT(found.workarounds(), Not(IsEmpty()));
  const v1::Workaround& best = found.workarounds(0);
  EXPECT_EQ(best.label(), "-Xptxas=-O0");
  EXPECT_EQ(best.verification(), v1::VERIFICATION_CHECK_PASSED);
}

TEST(Investigation, AWrongOutputIsBisectedAndCuredThoughTheProgramChecksNothing) {
  World world(Toolkits(5), [](const v1::Variant& variant) {
    // This flag changes the code, and does not help.
    if (Has(variant, "-Xptxas=-O1")) return Behaviour{.microseconds = 101, .is_right = false};
    return Behaviour{.is_right = PtxasOf(variant) < 2 || Has(variant, "-Xptxas=-O0")};
  });
  world.compares_outputs = true;
  const v1::Explanation found = world.Explain("toolkits: ['12.0', '12.4']");
  EXPECT_EQ(found.summary(),
            "k writes a wrong output since 12.2.1; ptxas is responsible; -Xptxas=-O0 restores it. "
            "Every kernel's output equals the base's, in the launches that were replayed.");
  const auto useless =
      std::ranges::find(found.workarounds(), "-Xptxas=-O1", &v1::Workaround::label);
  ASSERT_NE(useless, found.workarounds().end());
  EXPECT_EQ(useless->state(), v1::WORKAROUND_STATE_NO_HELP);
  EXPECT_EQ(world.Explain("toolkits: ['12.0', '12.4']", "code_only: true").summary(),
            "k writes a wrong output with 12.4, compared with 12.0.");
}

TEST(Investigation, AWorkaroundThatMakesAnOutputWrongIsRejected) {
  World world(Toolkits(2), [](const v1::Variant& variant) {
    if (Minor(variant.toolkit()) == PtxasOf(variant))
      return Behaviour{Minor(variant.toolkit()) == 1 ? 120.0 : 100.0};
    return Behaviour{.microseconds = Minor(variant.toolkit()) == 1 ? 121.0 : 99.0,
                     .is_right = false};
  });
  world.compares_outputs = true;
  const v1::Explanation found = world.Explain("toolkits: ['12.0', '12.1']");
  EXPECT_THAT(found.summary(), HasSubstr("only going back to"));
  EXPECT_EQ(found.workarounds().rbegin()->text(), "it makes the output of k wrong");
}

TEST(Investigation, BothStagesCanBeToBlame) {
  World world(Toolkits(2), [](const v1::Variant& variant) {
    return Behaviour{(PtxasOf(variant) == 1 ? 106 : 100) *
                     (Minor(variant.toolkit()) == 1 ? 1.03 : 1)};
  });
  const v1::Explanation found = world.Explain("toolkits: ['12.0', '12.1']");
  EXPECT_THAT(found.stages(), ElementsAre(v1::STAGE_PTXAS, v1::STAGE_FRONT_END));
  EXPECT_THAT(found.summary(), HasSubstr("ptxas (66%) and the front end (34%) share the blame; "
                                         "12.1's front end with 12.0's ptxas recovers 66% of it"));
}

TEST(Investigation, AWorkaroundThatBreaksALaunchIsRejectedAndOneThatCostsComesLater) {
  World world(Toolkits(2), [](const v1::Variant& variant) {
    if (Has(variant, "-maxrregcount=128")) return Behaviour{.microseconds = 99, .launches = false};
    if (Has(variant, "-Xptxas=-O1")) return Behaviour{98, 130};
    return Behaviour{Minor(variant.toolkit()) == 1 ? 114.0 : 100.0};
  });
  const v1::Explanation found = world.Explain("toolkits: ['12.0', '12.1']");
  EXPECT_THAT(found.summary(),
              testing::StartsWith("k is 14% slower since 12.1.1; the front end is responsible; "
                                  "12.0's front end with 12.1's ptxas restores it."));
  EXPECT_THAT(
      found.summary(),
      testing::EndsWith("NVIDIA does not support this workaround. Of those that it supports, "
                        "-Xptxas=-O1 restores it, at a cost (other gets 30% slower)."));
  ASSERT_EQ(found.workarounds_size(), 4);
  EXPECT_EQ(found.workarounds(0).state(), v1::WORKAROUND_STATE_CONFIRMED);
  EXPECT_THAT(found.workarounds(1).costs(), ElementsAre("other gets 30% slower"));
  EXPECT_EQ(found.workarounds(3).state(), v1::WORKAROUND_STATE_REJECTED);
  EXPECT_THAT(found.workarounds(3).text(), HasSubstr("other: launch rejected with CUDA error 701"));
  EXPECT_THAT(found.same_code_cures(), Contains("--use_fast_math"));
}

TEST(Investigation, WithOnePtxasOnBothSidesOnlyTheFrontEndIsBlamed) {
  for (const std::string ptxas : {"12.0", "12.1", "12.2"}) {
    World world(Toolkits(3), [](const v1::Variant& variant) {
      return Behaviour{Minor(variant.toolkit()) >= 1 ? 120.0 : 100.0};
    });
    const v1::Explanation found =
        world.Explain("toolkits: ['12.0', '12.1'] ptxas_toolkits: '" + ptxas + "'");
    EXPECT_EQ(found.axis(), "toolkit") << ptxas;
    ASSERT_EQ(found.shares_size(), 1) << ptxas;
    EXPECT_THAT(found.summary(), HasSubstr("since 12.1.1; the front end is responsible")) << ptxas;
  }
}

Behaviour SlowSinceGcc12(const v1::Variant& variant) {
  return {MajorVersion(variant.host_compiler()) >= 12 ? 130.0 : 100.0};
}

TEST(Investigation, AHostCompilerIsBisectedAndNamed) {
  World world(Toolkits(1), SlowSinceGcc12);
  world.Accept(0, {"13.2.0", "12.2.0", "11.3.0", "10.4.0"});
  const v1::Explanation found = world.Explain("toolkits: '12.0' host_compilers: ['10', '13']");
  EXPECT_EQ(found.axis(), "host compiler");
  EXPECT_EQ(found.last_good(), "11.3.0");
  EXPECT_THAT(
      found.summary(),
      HasSubstr("k is 30% slower since gcc 12.2.0; the host compiler is responsible; of all "
                "that was tried, only going back to gcc 11.3.0 restores it"));
  EXPECT_THAT(found.workarounds(0).options(), HasSubstr("--host-compiler 11.3.0"));
}

TEST(Investigation, AHostCompilerThatChangedWithTheToolkitIsToldApartFromIt) {
  const auto slow_since_12_1 = [](const v1::Variant& variant) {
    return Behaviour{Minor(variant.toolkit()) == 1 ? 130.0 : 100.0};
  };
  // The old toolkit refuses the new GCC, so the toolkit cannot be reverted alone.
  const auto explain = [](const std::function<Behaviour(const v1::Variant&)>& behave) {
    World world(Toolkits(2), behave);
    world.Accept(0, {"11.3.0"});
    world.Accept(1, {"13.2.0", "11.3.0"});
    return world.Explain(R"pb(variants { label: "old" toolkit: "12.0.1" host_compiler: "11" }
                              variants { label: "new" toolkit: "12.1.1" host_compiler: "13" })pb");
  };
  EXPECT_THAT(explain(SlowSinceGcc12).summary(), HasSubstr("the host compiler is responsible"));
  EXPECT_THAT(explain(slow_since_12_1).summary(),
              HasSubstr("since 12.1.1; the front end is responsible"));
}

TEST(Investigation, ToolkitsThatShareNoHostCompilerAreStillBisected) {
  World world(Toolkits(3), [](const v1::Variant& variant) {
    return Behaviour{Minor(variant.toolkit()) >= 1 ? 130.0 : 100.0};
  });
  world.Accept(0, {"11.3.0"});
  world.Accept(1, {"12.2.0"});
  world.Accept(2, {"13.2.0"});
  const v1::Explanation found = world.Explain("toolkits: ['12.0', '12.2']");
  EXPECT_EQ(found.axis(), "toolkit");
  EXPECT_EQ(found.first_bad(), "12.1.1");
}

TEST(Investigation, ItStopsRunningWhenTheBudgetIsSpentAndSaysSo) {
  World world(Toolkits(9), [](const v1::Variant& variant) {
    return Behaviour{100.0 + Minor(variant.toolkit()) + (Minor(variant.toolkit()) >= 2 ? 50 : 0)};
  });
  const v1::Explanation found = world.Explain("toolkits: ['12.0', '12.8']", "budget_seconds: 5");
  EXPECT_EQ(found.first_bad(), "12.4.1");
  EXPECT_THAT(found.summary(), HasSubstr("or 12.1.1, 12.2.1, 12.3.1, which could not be tried"));
  EXPECT_THAT(world.notes, ElementsAre(HasSubstr("The budget of 5s was spent")));
}

}  // namespace
}  // namespace warpwatch
