#include "lib/compare/effect.h"

#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "tests/support/test_runs.h"

namespace warpwatch {
namespace {

// Two variants whose runs launch "k" and "other", and take the same time.
class Effect : public testing::Test {
 protected:
  // `base` and `candidate` are the texts of two variants.
  v1::Comparison CompareVariants(const std::string& base, const std::string& candidate,
                                 bool timed = true) const {
    const std::array variants = {Proto<v1::Variant>(base), Proto<v1::Variant>(candidate)};
    std::array specs = {spec_, spec_};
    std::array<Evidence, 2> sides;
    for (const std::uint32_t i : kBothSides) {
      *specs[i].mutable_flags() = variants[i].flags();
      sides[i] = {.spec = &specs[i],
                  .build = &build_,
                  .run = timed ? &run_ : nullptr,
                  .index = i,
                  .variant = &variants[i]};
      sides[i].side.set_state(timed ? v1::SIDE_STATE_TIMED : v1::SIDE_STATE_COMPILED);
    }
    return Compare(sides[0], &sides[1], run_spec_);
  }

  v1::Comparison CompareToolkits() const {
    return CompareVariants("toolkit: '12.4'", "toolkit: '12.6'");
  }

  void Load(const std::string& library) {
    for (v1::VariantRun& variant : *run_.mutable_variants()) variant.add_loaded_libraries(library);
  }

  v1::BuildSpec spec_;
  v1::RunSpec run_spec_;
  v1::BuildResult build_ = Proto<v1::BuildResult>(
      "kernels { mangled_name: 'dummy' code_digest: 'a' } calls { arguments: 'dummy.cu' }");
  v1::RunResult run_ = TestRun({{256, 10, 400}, {256, 10, 50, 0.0005, 1}},
                               {{256, 10, 400}, {256, 10, 50, 0.0005, 1}});
};

TEST_F(Effect, ABuildWhoseKernelsNeverRanGetsNoVerdict) {
  Load("libnvrtc.so.12");
  for (const char* setting : {"toolkit: '12.6'", "ptxas_toolkit: '12.6'", "host_compiler: '11'",
                              "library_toolkit: '12.6'"}) {
    const v1::Comparison comparison = CompareVariants("", setting);
    EXPECT_EQ(comparison.verdict(), v1::VERDICT_UNSUPPORTED) << setting;
    EXPECT_TRUE(HasFinding(comparison, FindingKind::kNoEffect));
    ASSERT_EQ(comparison.uncompared_size(), 1);
    EXPECT_EQ(comparison.uncompared(0).reason(), "no_effect");
    EXPECT_EQ(comparison.uncompared(0).kernels_size(), 3);
  }
}

TEST_F(Effect, AScriptIsComparedBetweenRevisionsOrDriversButNeverCalledTheSameWithAnotherToolkit) {
  EXPECT_EQ(CompareVariants("revision { label: 'a' }", "revision { label: 'b' }").verdict(),
            v1::VERDICT_SAME);
  EXPECT_EQ(CompareVariants("driver: '580'", "driver: '595'").verdict(), v1::VERDICT_SAME);
  EXPECT_EQ(
      CompareVariants("driver: '580' toolkit: '12.4'", "driver: '595' toolkit: '12.6'").verdict(),
      v1::VERDICT_NOT_MEASURED);
}

TEST_F(Effect, AKernelFromElsewhereIsNeverTheSameButMayBeSlower) {
  build_.add_kernels()->set_mangled_name("other");
  const v1::Comparison comparison = CompareToolkits();
  EXPECT_EQ(FindRow(comparison, "other")->verdict(), v1::VERDICT_SAME);
  EXPECT_EQ(FindRow(comparison, "k")->verdict(), v1::VERDICT_NOT_MEASURED);
  EXPECT_TRUE(HasFinding(*FindRow(comparison, "k"), FindingKind::kNoEffect));

  run_ = TestRun({{256, 10, 400}, {256, 10, 50, 0.0005, 1}},
                 {{256, 10, 800}, {256, 10, 50, 0.0005, 1}});
  EXPECT_EQ(FindRow(CompareToolkits(), "k")->verdict(), v1::VERDICT_SLOWER);
}

TEST_F(Effect, KernelsOfALibraryCountOnlyIfTheBuildLinksIt) {
  build_.mutable_calls(0)->add_arguments("-lcuda");
  build_.mutable_calls(0)->add_arguments("cufft_test.cu");
  EXPECT_EQ(CompareToolkits().verdict(), v1::VERDICT_UNSUPPORTED);
  build_.mutable_calls(0)->add_arguments("-lcufft_static");
  EXPECT_EQ(CompareToolkits().verdict(), v1::VERDICT_SAME);
  Load("libcublasLt.so.12");
  EXPECT_EQ(CompareToolkits().verdict(), v1::VERDICT_UNSUPPORTED);
  spec_.add_libraries()->set_name("cublas");
  EXPECT_EQ(CompareToolkits().verdict(), v1::VERDICT_SAME);
  EXPECT_EQ(CompareVariants("", "ptxas_toolkit: '12.6'").verdict(), v1::VERDICT_UNSUPPORTED);
}

TEST_F(Effect, AProjectsOwnBuildMustHaveSuppliedTheLibraryThatWasLoaded) {
  spec_ = Proto<v1::BuildSpec>("build { command: 'make' } recipe: 2");
  Load("libnvrtc.so.12");
  EXPECT_EQ(CompareToolkits().verdict(), v1::VERDICT_UNSUPPORTED);
  build_.add_toolkit_libraries("libnvrtc.so.12");
  EXPECT_EQ(CompareToolkits().verdict(), v1::VERDICT_SAME);
}

TEST_F(Effect, FlagsMustReachNvcc) {
  EXPECT_EQ(CompareVariants("", "flags: '-DN=2'", /*timed=*/false).verdict(),
            v1::VERDICT_UNSUPPORTED);
  build_.mutable_calls(0)->add_arguments("-DN=2");
  EXPECT_EQ(CompareVariants("", "flags: '-DN=2'", /*timed=*/false).verdict(),
            v1::VERDICT_SAME_CODE);
}

TEST_F(Effect, ADriverNeedsARunWithAnotherVersion) {
  EXPECT_EQ(CompareVariants("driver: '580'", "driver: '595'", /*timed=*/false).verdict(),
            v1::VERDICT_UNSUPPORTED);
  for (v1::VariantRun& variant : *run_.mutable_variants()) variant.set_driver("580.65");
  EXPECT_EQ(CompareVariants("driver: '580'", "driver: '580.65'").verdict(),
            v1::VERDICT_UNSUPPORTED);
}

TEST_F(Effect, LibrariesThatAllVariantsShareAndNoneUsesAreMentioned) {
  build_.add_kernels()->set_mangled_name("k");
  const v1::Comparison comparison = CompareVariants("toolkit: '12.4' library_toolkit: '12.0'",
                                                    "toolkit: '12.6' library_toolkit: '12.0'");
  EXPECT_EQ(comparison.verdict(), v1::VERDICT_SAME);
  EXPECT_THAT(comparison.findings(0).text(), HasSubstr("--libraries-from had no effect"));
}

TEST_F(Effect, MetricsWithoutATraceHaveProofOnlyFromAPlainCallOfTheBuiltProgram) {
  for (v1::ProcessRecord& process : *run_.mutable_processes()) {
    process.clear_samples();
    *process.add_metrics() = Proto<v1::MetricSample>("name: 'rate' value: 5");
  }
  const auto is_unproven = [&](const char* command) {
    run_spec_.mutable_benchmark()->set_command(command);
    return HasFinding(CompareToolkits(), FindingKind::kUnprovenEffect);
  };
  *spec_.mutable_build() = Proto<v1::Build>("name: 'app' command: 'make'");
  EXPECT_TRUE(is_unproven("./app"));
  *spec_.mutable_build() = Proto<v1::Build>("name: 'app' sources: 'app.cu'");
  EXPECT_FALSE(is_unproven("./app --size=4 in/a.bin"));
  for (const char* command : {"./app2", "./app; ./other", "./app || ./other", "./app\n./other"})
    EXPECT_TRUE(is_unproven(command)) << command;
}

}  // namespace
}  // namespace warpwatch
