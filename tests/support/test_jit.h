// A farm for programs that compile as they run, with the real Triton and NVRTC. Their cubins run on
// the fake driver, where a kernel's time is proportional to the size of its code.
#pragma once

#include "tests/fake_cuda/locations.h"
#include "tests/fake_cuda/machine.h"
#include "tests/support/test_farm.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

class JitTest : public FarmTest {
 protected:
  JitTest() {
    environment_["CUDA_VISIBLE_DEVICES"] = fake_cuda::kDevices[0].uuid;
    environment_["LD_LIBRARY_PATH"] =
        fmt::format("{}:{}:{}", fake_cuda::DriverLibrary().parent_path().string(),
                    fake_cuda::CuptiLibrary().parent_path().string(),
                    fake_cuda::NvmlLibrary().parent_path().string());
    environment_["PATH"] = "/usr/bin:" + environment_["PATH"];
    fs::copy(SourceFile("tests/fixtures/jit"), folder_.path());
  }

  // Its environment has a toolkit of its own, so only the local worker's tasks may find it.
  void UseTriton() {
    ASSERT_EQ(Warpwatch({"up"}).status, 0);
    const fs::path root = TestToolkit("12.4").parent_path().parent_path() / "triton";
    environment_["PATH"] = (root / "bin").string() + ":" + environment_["PATH"];
  }

  static std::string LibrariesOf(const std::string& toolkit) {
    return TestToolkit(toolkit) / "lib";
  }

  v1::Explanation ExplainOne(const std::string& job, const std::string& kernel) const {
    const auto found = Warpwatch({"explain", job, "--kernel", kernel, "--format", "json"})
                           .As<v1::GetInvestigationResponse>();
    if (found.kernels_size() != 1) throw std::runtime_error(found.DebugString());
    return found.kernels(0);
  }
};

}  // namespace warpwatch
