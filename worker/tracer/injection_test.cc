// Loads the built tracer into a program that runs on the fake driver and CUPTI of tests/fake_cuda,
// and reads the trace as the worker does. program_main.cc there describes the steps.

#include "lib/process/process.h"
#include "tests/fake_cuda/locations.h"
#include "tests/support/checks.h"
#include "worker/run/trace.h"
#include "worker/tracer/trace_format.h"

namespace warpwatch {
namespace {

class Tracer : public testing::Test {
 protected:
  Tracer() { Must(MakeFolder(trace_folder_)); }

  // Runs the program, and returns all that has been traced since the last ClearTraces.
  Trace RunProgram(Strings steps) {
    steps.insert(steps.begin(), fake_cuda::CudaProgram());
    const Exit exit = Must(warpwatch::Run({.arguments = steps, .environment = environment_}));
    EXPECT_EQ(exit.status, 0) << exit.output;
    output_ = exit.output;
    Strings files;
    for (const fs::path& path : ListFolder(trace_folder_)) files.push_back(Must(ReadFile(path)));
    return ParseTrace(files);
  }

  void ClearTraces() const {
    for (const fs::path& path : ListFolder(trace_folder_)) RemoveAll(path);
  }

  std::string CopyLibrary(const fs::path& library, const std::string& name) const {
    const fs::path copy = scratch_.path() / name;
    Must(CopyFile(library, copy));
    return copy;
  }

  static std::string ShapeText(const v1::LaunchShape& shape) {
    return fmt::format("<<<({}), ({}), {}>>>", fmt::join(shape.grid(), ","),
                       fmt::join(shape.block(), ","), shape.dynamic_shared_bytes());
  }

  static Strings Timings(const Trace& trace) {
    Strings timings;
    for (const auto& [name, sample] : trace.samples) {
      timings.push_back(fmt::format("{}: {} in {} ns", name, sample.count(), sample.sum_ns()));
    }
    return timings;
  }

  static Strings Rejections(const Trace& trace) {
    Strings rejections;
    for (const v1::RejectedLaunch& launch : trace.rejected) {
      const std::string shape = launch.has_shape() ? ShapeText(launch.shape()) : "";
      rejections.push_back(fmt::format("{}{}: {}", launch.mangled_name(), shape, launch.error()));
    }
    return rejections;
  }

  const ScratchFolder scratch_ = FolderWith();
  const fs::path trace_folder_ = scratch_.path() / "trace";
  Environment environment_ = {{"LD_LIBRARY_PATH", fake_cuda::DriverLibrary().parent_path()},
                              {"CUDA_INJECTION64_PATH", HelperPath("libwarpwatch-tracer.so")},
                              {kCuptiVariable, fake_cuda::CuptiLibrary()},
                              {kTraceFolderVariable, trace_folder_}};
  // What the program printed in the last RunProgram.
  std::string output_;
};

TEST_F(Tracer, RecordsTheTimeShapeAndResourcesOfALaunch) {
  const Trace trace = RunProgram(
      {"init",
       "launch k grid=2,3,4 block=5,6,7 dynamic-shared=512 static-shared=96 registers=40 ns=1234"});
  ASSERT_THAT(Timings(trace), ElementsAre("k: 1 in 1234 ns"));
  const v1::Sample& sample = trace.samples[0].sample;
  EXPECT_EQ(ShapeText(sample.shape()), "<<<(2,3,4), (5,6,7), 512>>>");
  EXPECT_EQ(sample.registers(), 40U);
  EXPECT_EQ(sample.shared_bytes(), 96U);
  EXPECT_EQ(trace.untimed_launches, 0U);
  EXPECT_EQ(trace.error, "");
  EXPECT_FALSE(trace.uses_cupti);
  EXPECT_FALSE(trace.fault);
  EXPECT_THAT(trace.rejected, IsEmpty());
  EXPECT_EQ(output_, "");
}

TEST_F(Tracer, SummarisesLaunchesByInterpolatedQuantiles) {
  const Trace trace = RunProgram(
      {"init", "launch k ns=300", "launch k ns=1000", "launch k ns=100", "launch k ns=200"});
  ASSERT_THAT(Timings(trace), ElementsAre("k: 4 in 1600 ns"));
  const v1::Sample& sample = trace.samples[0].sample;
  EXPECT_EQ(sample.min_ns(), 100);
  EXPECT_EQ(sample.p10_ns(), 130);
  EXPECT_EQ(sample.median_ns(), 250);
  EXPECT_EQ(sample.p90_ns(), 790);
  EXPECT_EQ(sample.max_ns(), 1000);
}

TEST_F(Tracer, KeepsADurationThatExceeds32Bits) {
  EXPECT_THAT(Timings(RunProgram({"init", "launch k ns=5000000001"})),
              ElementsAre("k: 1 in 5000000001 ns"));
}

TEST_F(Tracer, SeparatesKernelsAndShapes) {
  const Trace trace = RunProgram({"init", "launch a ns=1 count=2", "launch b ns=10",
                                  "launch a ns=100 grid=2,1,1", "launch a ns=1"});
  EXPECT_THAT(Timings(trace), ElementsAre("a: 3 in 3 ns", "a: 1 in 100 ns", "b: 1 in 10 ns"));
}

TEST_F(Tracer, ReadsEveryBufferOfALongRun) {
  // A buffer holds fewer than 5,000 records.
  const Trace trace = RunProgram({"init", "launch k ns=7 count=12000"});
  EXPECT_THAT(Timings(trace), ElementsAre("k: 12000 in 84000 ns"));
  EXPECT_EQ(trace.untimed_launches, 0U);
}

TEST_F(Tracer, CountsEachLaunchThatHasNoTimeOnce) {
  for (const std::string record : {"untimed", "incomplete", "dropped", "lost"}) {
    ClearTraces();
    const Trace trace = RunProgram({"init", "launch a", "launch b count=3 record=" + record});
    EXPECT_THAT(Timings(trace), ElementsAre("a: 1 in 1000 ns")) << record;
    EXPECT_EQ(trace.untimed_launches, 3U) << record;
  }
}

TEST_F(Tracer, ExpectsARecordFromEveryLaunchFunction) {
  const Trace trace =
      RunProgram({"init", "launch k record=lost api=driver", "launch k record=lost api=ex",
                  "launch k record=lost api=cooperative", "synchronize", "memcpy"});
  EXPECT_EQ(trace.untimed_launches, 3U);
}

TEST_F(Tracer, TimesACapturedKernelEachTimeItsGraphRuns) {
  const Trace trace = RunProgram(
      {"init", "begin-capture", "launch k", "end-capture", "launch-graph", "launch-graph"});
  EXPECT_THAT(Timings(trace), ElementsAre("k: 2 in 2000 ns"));
}

TEST_F(Tracer, ExpectsNoRecordFromAGraphThatNeverRuns) {
  EXPECT_EQ(RunProgram({"init", "begin-capture", "launch k", "end-capture"}).untimed_launches, 0U);
}

TEST_F(Tracer, CountsTheDroppedAndUntimedRecordsOfAGraph) {
  const Trace trace = RunProgram({"init", "begin-capture", "launch a record=dropped count=2",
                                  "launch b record=untimed", "end-capture", "launch-graph"});
  EXPECT_EQ(trace.untimed_launches, 3U);
}

TEST_F(Tracer, ReportsARejectedKernelOnceWithItsShape) {
  for (const std::string api : {"runtime", "driver", "ex"}) {
    ClearTraces();
    const Trace trace = RunProgram(
        {"init",
         "launch wide grid=2,3,4 block=32,16,2 dynamic-shared=8 registers=122 count=5 api=" + api,
         "launch k"});
    EXPECT_THAT(Rejections(trace), ElementsAre("wide<<<(2,3,4), (32,16,2), 8>>>: 701")) << api;
    EXPECT_THAT(Timings(trace), ElementsAre("k: 1 in 1000 ns")) << api;
    EXPECT_FALSE(trace.fault) << api;
  }
}

TEST_F(Tracer, ReportsARejectionWhoseShapeOrKernelIsUnknown) {
  const Trace trace =
      RunProgram({"init", "launch ptx runtime-error=222", "launch null api=ex-without-config",
                  "launch wide block=2048,1,1 api=cooperative", "launch-graph"});
  EXPECT_THAT(Rejections(trace), ElementsAre("ptx: 222", "null: 1", "wide: 1", "?: 1"));
}

TEST_F(Tracer, ReportsAFaultWithoutBlamingTheCallThatReturnsIt) {
  for (const char* call : {"synchronize", "memcpy", "free", "launch innocent", "launch-graph"}) {
    ClearTraces();
    const Trace trace = RunProgram({"init", "launch stray fault=700", call});
    EXPECT_EQ(trace.fault, 700U) << call;
    EXPECT_THAT(trace.rejected, IsEmpty()) << call;
  }
}

TEST_F(Tracer, RecognisesEveryStickyErrorAsAFault) {
  for (const unsigned error : {226, 702, 710, 714, 715, 716, 717, 718, 719, 721, 911}) {
    ClearTraces();
    const std::string launch = fmt::format("launch stray fault={}", error);
    EXPECT_EQ(RunProgram({"init", launch, "synchronize"}).fault, error);
  }
}

TEST_F(Tracer, ReportsAGpuThatIsUnavailableOrOutOfMemory) {
  EXPECT_FALSE(RunProgram({"init", "create-context"}).gpu_unavailable);
  environment_["FAKE_CUDA_CONTEXT_ERROR"] = "2";
  EXPECT_TRUE(RunProgram({"init", "create-context"}).out_of_memory);
  environment_["FAKE_CUDA_CONTEXT_ERROR"] = "46";
  const Trace trace = RunProgram({"init", "create-context"});
  EXPECT_TRUE(trace.gpu_unavailable);
  EXPECT_THAT(trace.rejected, IsEmpty());
}

TEST_F(Tracer, IgnoresOtherErrorsOfCallsThatLaunchNothing) {
  environment_["FAKE_CUDA_SYNC_ERROR"] = "400";
  const Trace trace = RunProgram({"init", "synchronize"});
  EXPECT_EQ(output_, "synchronize: error 400\n");
  EXPECT_THAT(trace.rejected, IsEmpty());
  EXPECT_FALSE(trace.fault);
}

TEST_F(Tracer, KeepsErrorsButNoTimesWhenExitHandlersDoNotRun) {
  const Trace rejected = RunProgram({"init", "launch k", "launch ptx runtime-error=222", "_exit"});
  EXPECT_THAT(Rejections(rejected), ElementsAre("ptx: 222"));
  EXPECT_THAT(rejected.samples, IsEmpty());
  EXPECT_THAT(rejected.error, HasSubstr("without running its exit handlers"));
  EXPECT_EQ(RunProgram({"init", "launch stray fault=700", "synchronize", "_exit"}).fault, 700U);
}

TEST_F(Tracer, AForkedChildDoesNotRepeatItsParentsLaunches) {
  EXPECT_THAT(Timings(RunProgram({"init", "launch k", "fork", "launch k"})),
              ElementsAre("k: 2 in 2000 ns"));
}

TEST_F(Tracer, EachProcessWritesItsOwnFile) {
  RunProgram({"init", "launch a"});
  EXPECT_THAT(Timings(RunProgram({"init", "launch b"})),
              testing::UnorderedElementsAre("a: 1 in 1000 ns", "b: 1 in 1000 ns"));
}

TEST_F(Tracer, ReportsACuptiThatCannotBeLoaded) {
  environment_[kCuptiVariable] = scratch_.path() / "absent.so";
  EXPECT_THAT(RunProgram({"init", "launch k"}).error, HasSubstr("absent.so: cannot open"));
  ClearTraces();
  environment_[kCuptiVariable] = fake_cuda::NvmlLibrary();
  EXPECT_THAT(RunProgram({"init", "launch k"}).error, HasSubstr("undefined symbol: cupti"));
  EXPECT_EQ(output_, "");
}

TEST_F(Tracer, ReportsACuptiCallThatFails) {
  for (const char* function :
       {"cuptiSubscribe", "cuptiActivityRegisterCallbacks", "cuptiActivityEnable"}) {
    ClearTraces();
    environment_["FAKE_CUPTI_FAILING_FUNCTION"] = function;
    EXPECT_EQ(RunProgram({"init", "launch k"}).error, "CUPTI_ERROR_NOT_INITIALIZED") << function;
    EXPECT_EQ(output_, "") << function;
  }
}

TEST_F(Tracer, UsesTheCuptiThatTheProgramHasLoaded) {
  const std::string cupti = CopyLibrary(fake_cuda::CuptiLibrary(), "libcupti.so.12");
  const Trace trace = RunProgram({"record-memcpy " + cupti, "init", "memcpy", "launch k"});
  EXPECT_TRUE(trace.uses_cupti);
  EXPECT_THAT(trace.program_cuptis, ElementsAre("libcupti.so.12"));
  EXPECT_THAT(trace.libraries, AllOf(Contains("libcupti.so.12"), Not(Contains("libcupti.so.13"))));
  // The record of the copy is in the same buffer, and is not taken for a kernel's.
  EXPECT_THAT(Timings(trace), ElementsAre("k: 1 in 1000 ns"));
  EXPECT_EQ(trace.untimed_launches, 0U);
}

TEST_F(Tracer, ReportsAnEarlierSubscriber) {
  const std::string cupti = CopyLibrary(fake_cuda::CuptiLibrary(), "libcupti.so.12");
  const Trace trace = RunProgram({"subscribe " + cupti, "init", "launch k"});
  EXPECT_TRUE(trace.uses_cupti);
  EXPECT_EQ(trace.error, "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED");
}

TEST_F(Tracer, NoticesACuptiThatTheProgramLoadsLater) {
  const std::string cupti = CopyLibrary(fake_cuda::CuptiLibrary(), "libcupti.so.12");
  const Trace trace = RunProgram({"init", "subscribe " + cupti});
  EXPECT_TRUE(trace.uses_cupti);
  EXPECT_THAT(trace.program_cuptis, IsEmpty());
  EXPECT_THAT(output_, HasSubstr("error 39"));
}

TEST_F(Tracer, ListsCudaLibrariesWithTheDriversVersion) {
  Strings steps = {"init"};
  for (const char* name : {"libnccl.so.2", "libnppc.so.13", "libnvrtc.so.13", "libother.so"}) {
    steps.push_back("load " + CopyLibrary(fake_cuda::NvmlLibrary(), name));
  }
  EXPECT_THAT(RunProgram(steps).libraries,
              ElementsAre("libcuda.so.580.178.04", "libcupti.so.13", "libnccl.so.2",
                          "libnppc.so.13", "libnvrtc.so.13"));
}

TEST_F(Tracer, ListsTheFirstLineOfCudaVariablesThatTheWorkerDidNotSet) {
  environment_["CUDA_MODULE_LOADING"] = "EAGER";
  environment_["CUDA_TWO_LINES"] = "first\nfault\t700";
  environment_["CUDA_VISIBLE_DEVICES"] = "GPU-00112233-4455-6677-8899-aabbccddeeff";
  const Trace trace = RunProgram({"init"});
  EXPECT_THAT(trace.variables, ElementsAre("CUDA_MODULE_LOADING=EAGER", "CUDA_TWO_LINES=first"));
  EXPECT_FALSE(trace.fault);
}

TEST_F(Tracer, LeavesTheProgramAloneIfItHasNowhereToWrite) {
  environment_[kTraceFolderVariable] = scratch_.path() / "absent";
  RunProgram({"init", "launch k"});
  EXPECT_EQ(output_, "");
  environment_.erase(kTraceFolderVariable);
  RunProgram({"init", "launch k"});
  EXPECT_EQ(output_, "");
  EXPECT_THAT(ListFolder(trace_folder_), IsEmpty());
}

}  // namespace
}  // namespace warpwatch
