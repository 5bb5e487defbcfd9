#include "worker/tracer/recorder.h"

#include "tests/support/checks.h"
#include "worker/run/trace.h"

namespace warpwatch {
namespace {

Trace TraceOf(const std::function<void(Recorder&)>& launch) {
  const ScratchFolder folder = FolderWith();
  std::FILE* file = std::fopen((folder.path() / "trace").c_str(), "w");
  Recorder recorder(file);
  launch(recorder);
  recorder.Finish();
  std::fclose(file);
  return ParseTrace({Must(ReadFile(folder.path() / "trace"))});
}

TEST(Recorder, AMillionDistinctShapesKeepTheirTotalTimeInBoundedMemory) {
  const Trace trace = TraceOf([](Recorder& recorder) {
    for (std::uint32_t i = 1; i <= 1'000'000; ++i)
      recorder.AddLaunch("k", {i, 1, 1, 32, 1, 1, 0}, 8, 0, {1000});
  });
  EXPECT_EQ(trace.samples.size(), Recorder::kMaxShapes + 1);
  double sum_ns = 0;
  for (const KernelSample& kernel : trace.samples) sum_ns += kernel.sample.sum_ns();
  EXPECT_EQ(sum_ns, 1e9);
}

TEST(Recorder, ALaunchWhoseRecordNeverArrivedIsReported) {
  const Trace trace = TraceOf([](Recorder& recorder) {
    for (int i = 0; i < 5; ++i) recorder.ExpectRecord();
    recorder.AddLaunch("k", {}, 8, 0, {1000});
    recorder.AddUntimed(1);
  });
  EXPECT_EQ(trace.untimed_launches, 4U);
}

}  // namespace
}  // namespace warpwatch
