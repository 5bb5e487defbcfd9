#include "lib/starter/starter.h"

#include "lib/starter/advice.h"
#include "lib/suite/local_suite.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

using Files = std::map<std::string, std::string>;

class Starters : public testing::Test {
 protected:
  // The files are below a/b, and the project is a/b/p.
  std::vector<Starter> Propose(const Files& files, const Strings& targets = {}) {
    RemoveAll(scratch_.path() / "a");
    for (const auto& [name, text] : files) Must(WriteFile(scratch_.path() / "a/b" / name, text));
    std::vector<Starter> starters = Must(ProposeStarters(Must(Project::Open(folder_)), targets));
    for (const Starter& starter : starters)
      Must(LoadManifest(ManifestText("p", starter), folder_, {}));
    return starters;
  }

  std::string FirstCommand(const Files& files, const Strings& targets = {}) {
    return Propose(files, targets).at(0).builds.at(0).build.command();
  }

  const ScratchFolder scratch_ = FolderWith();
  const fs::path folder_ = scratch_.path() / "a/b/p";
};

TEST_F(Starters, EachBuildSystemGetsTheOptionsThatTurnCudaOn) {
  const std::string cmake =
      "project(p)\noption(P_CUDA \"\" OFF)\noption(P_CUDA_F16 \"\" OFF)\noption(P_BUILD_TESTS \"\" "
      "ON)";
  EXPECT_EQ(FirstCommand({{"p/CMakeLists.txt", cmake}, {"p/Makefile", ""}}),
            "cmake -B build -DCMAKE_BUILD_TYPE=Release -DP_CUDA=ON -DP_BUILD_TESTS=OFF && cmake "
            "--build build -j $(nproc)");
  EXPECT_THAT(FirstCommand({{"p/CMakeLists.txt", cmake}}, {"a b"}),
              testing::EndsWith("-DP_CUDA=ON && cmake --build build -j $(nproc) --target 'a b'"));
  EXPECT_THAT(
      FirstCommand({{"p/CMakeLists.txt", cmake}, {"p/CMakePresets.json", R"({"configurePresets":
      [{"name": "cuda", "hidden": true}, {"name": "cuda-debug"}, 7, {"name": "cuda-release"}]})"}}),
      HasSubstr("--preset cuda-release &&"));
  EXPECT_THAT(FirstCommand({{"p/meson.build", "project('p')"},
                            {"p/meson_options.txt",
                             "option('cuda',\n type : 'feature')\noption('use_gpu', type: "
                             "'boolean')\noption('mpi', type: 'boolean')"}}),
              HasSubstr("release -Dcuda=enabled -Duse_gpu=true && meson compile"));
  EXPECT_EQ(
      FirstCommand({{"p/configure.ac", "AC_ARG_WITH([cuda], x)\nAC_ARG_ENABLE(gpu, y)"}}),
      "autoreconf -fi && ./configure --enable-gpu --with-cuda=$CUDA_HOME && make -j $(nproc)");
  EXPECT_EQ(FirstCommand({{"p/Makefile", "GPU=0\r\nDEBUG=0\r\nNO_CUDA=0\r\nall: x\r\n"}}),
            "make -j $(nproc) GPU=1");
  EXPECT_THAT(FirstCommand({{"p/setup.py", "import torch"}}),
              AllOf(HasSubstr("TORCH_CUDA_ARCH_LIST="), HasSubstr("build_ext")));
  EXPECT_THAT(FirstCommand({{"p/pyproject.toml", "[build-system]"}}),
              HasSubstr("pip install --no-build-isolation"));
}

TEST_F(Starters, WhatIsNeededAboveTheFolderComesAlongAndNothingElse) {
  const Starter make = Propose({{"p/Makefile", "app: ../common/util.cu\n\tnvcc -I../include"},
                                {"common/util.cu", "#include \"util.h\""},
                                {"common/util.h", ""},
                                {"include/x.h", "#include \"../deep/y.h\""},
                                {"deep/y.h", ""},
                                {"other/large.bin", ""}})
                           .at(0);
  EXPECT_EQ(make.extent.root, "..");
  EXPECT_THAT(make.extent.paths,
              ElementsAre("common/util.cu", "common/util.h", "deep/y.h", "include", "p"));
  EXPECT_EQ(make.builds[0].build.command(), "cd p && make -j $(nproc)");

  const Starter loose =
      Propose({{"p/m.cu", "#include <helper.h>\n#include <cufft.h>\nint main() {}"},
               {"Common/helper.h", ""}})
          .at(0);
  EXPECT_THAT(loose.builds[0].build.flags(), ElementsAre("-O3", "-ICommon"));
  EXPECT_THAT(loose.builds[0].build.sources(), ElementsAre("p/m.cu"));
  EXPECT_THAT(loose.builds[0].build.libraries(), ElementsAre("cufft"));

  const Starter part =
      Propose({{"CMakeLists.txt", "project(top)"}, {"p/CMakeLists.txt", "add_library(part a.cu)"}})
          .at(0);
  EXPECT_EQ(part.extent.root, "..");
  EXPECT_THAT(part.builds[0].build.command(), testing::EndsWith("--target part"));
}

TEST_F(Starters, AWholeFolderAboveComesAlongOnlyIfItIsTheTopOfTheSource) {
  Files files = {{"p/Makefile", "app: a.cu\n\tnvcc -I.. a.cu\ndistcheck:\n\tcd ../.. && ls"},
                 {"p/a.cu", ""},
                 {"diary.txt", ""}};
  EXPECT_EQ(Propose(files).at(0).extent.root, "");
  files["LICENSE"] = "";
  EXPECT_EQ(Propose(files).at(0).extent.root, "..");
}

TEST_F(Starters, RecordedCommandsKeepTheirFlagsAndLoseTheirMachine) {
  const std::string json = fmt::format(R"([{{"directory": "{0}/out", "file": "../k.cu", "command":
      "/opt/bin/nvcc -DN=4 -I{0}/inc -gencode arch=compute_70,code=sm_70 -std=c++17 -MD -MF k.d -x cu -c ../k.cu -o k.o"}},
      {{"directory": "{0}", "file": "h.cpp", "arguments": ["g++", "h.cpp"]}}, 3])",
                                       RealPath(scratch_.path()).string() + "/a/b/p");
  EXPECT_EQ(
      FirstCommand({{"p/k.cu", ""}, {"p/inc/k.h", ""}, {"p/out/compile_commands.json", json}}),
      "nvcc -lib -o libkernels1.a -DN=4 -std=c++17 -Iinc k.cu");
}

TEST_F(Starters, ACollectionGetsABuildForEachFolderWithKernels) {
  const Starter starter =
      Propose({{"p/cuda/Makefile", ""}, {"p/cuda/src/a.cu", ""}, {"p/omp/Makefile", ""}}).at(0);
  ASSERT_EQ(starter.builds.size(), 1);
  EXPECT_EQ(starter.builds[0].build.command(), "cd cuda && make -j $(nproc)");
}

TEST_F(Starters, AFailureIsRepairedOnceOrExplained) {
  const Starter cmake = Propose({{"p/CMakeLists.txt", "project(p)"}, {"p/third/x.h", ""}}).at(0);
  const std::string error = "CUDA_ARCHITECTURES is set to \"native\", but no GPU was detected";
  const Starter repaired = Repaired(cmake, error).value_or(cmake);
  EXPECT_THAT(repaired.builds[0].build.command(), HasSubstr("-DCMAKE_CUDA_ARCHITECTURES="));
  EXPECT_FALSE(Repaired(repaired, error));
  const Project project = Must(Project::Open(folder_));
  EXPECT_THAT(AdviceOn(project, "a.cu:1:10: fatal error: x.h: No such file"),
              HasSubstr("x.h is in third"));
  EXPECT_THAT(AdviceOn(project, "sh: 1: meson: not found"), HasSubstr("Install meson"));
  EXPECT_THAT(AdviceOn(project, "Could NOT find MPI (missing: x)"), HasSubstr("Install MPI"));
}

}  // namespace
}  // namespace warpwatch
