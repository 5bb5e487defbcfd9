// Scripts and prebuilt programs, which have no build.

#include "tests/support/test_farm.h"

namespace warpwatch {
namespace {

class NoBuild : public FarmTest {
 protected:
  // A virtual environment that has the module "installed" becomes the user's.
  void ActivateEnvironment() {
    const Printed made = Shell(
        "/usr/bin/python3 -m venv --without-pip 'my env' && cd 'my env'/lib/*/site-packages && "
        "echo 'TOOLKIT = 12.6' > installed.py");
    ASSERT_EQ(made.status, 0) << made.err;
    environment_["PATH"] = (folder_.path() / "my env/bin").string() + ":" + environment_["PATH"];
  }

  void AddGpuWorkerWithEnvironment() {
    ActivateEnvironment();
    AddGpuWorker("gpu", {}, {"--share", folder_.path() / "my env"});
  }
};

TEST_F(NoBuild, AScriptRunsInTheUsersEnvironmentAndIsComparedBetweenRevisions) {
  AddGpuWorkerWithEnvironment();
  Write("app/train.py",
        "import installed, sys\nfrom model import SPEED\n"
        "print(open(sys.argv[1]).read(), f'{installed.TOOLKIT}-{SPEED}')\n");
  Write("app/model.py", "SPEED = 'plain'");
  Write("word.txt", "recording");
  ASSERT_EQ(Shell("cd app && git init -q && git add . && "
                  "git -c user.name=a -c user.email=a@b commit -qm first")
                .status,
            0);
  // The module becomes a package, which the old revision must not see.
  RemoveAll(folder_.path() / "app/model.py");
  Write("app/model/__init__.py", "SPEED = 'slow'");
  const Printed submitted =
      Warpwatch({"submit", "app/train.py", "--rev", "HEAD", "--", "word.txt"});
  EXPECT_EQ(submitted.status, 1) << submitted.out << submitted.err;
  EXPECT_THAT(submitted.err, HasSubstr("my env/bin/python"));
  const Submitted job{Show("1")};
  EXPECT_EQ(job.Kernel("working tree", "walk").verdict(), v1::VERDICT_SLOWER);
  EXPECT_EQ(job.Kernel("working tree", "scale").verdict(), v1::VERDICT_SAME);
  ASSERT_EQ(job.report.comparisons(0).not_replayed_size(), 1);
  EXPECT_EQ(job.report.comparisons(0).not_replayed(0).reason(), "library");
  EXPECT_EQ(Shell("find . -name __pycache__ | grep .").status, 1);

  const auto found =
      Warpwatch({"explain", "1", "--format", "json"}).As<v1::GetInvestigationResponse>();
  ASSERT_EQ(found.kernels_size(), 1);
  EXPECT_EQ(found.kernels(0).axis(), "source");
  EXPECT_EQ(found.kernels(0).workarounds_size(), 1);
}

TEST_F(NoBuild, RevisionsAreRefusedIfPythonWouldImportTheWorkingTree) {
  ActivateEnvironment();
  Write("bench/t.py", "import pkg");
  Write("src/pkg.py", "");
  ASSERT_EQ(Shell("git init -q && git add bench src && ln -s bench/t.py link.py && "
                  "git -c user.name=a -c user.email=a@b commit -qm first")
                .status,
            0);
  const auto error_with = [&](const std::string& prefix) {
    return Shell(prefix + " warpwatch submit link.py --rev HEAD --detach").err;
  };
  EXPECT_THAT(error_with(""), HasSubstr("Submitted"));
  EXPECT_THAT(error_with("PYTHONPATH=src"), HasSubstr("every revision would import"));
  Write("direct_url.json",
        fmt::format(R"({{"dir_info": {{"editable": true}}, "url": "file://{}"}})",
                    folder_.path().string()));
  EXPECT_THAT(error_with("mkdir pkg-1.dist-info && mv direct_url.json pkg-1.dist-info && "
                         "mv pkg-1.dist-info 'my env'/lib/*/site-packages &&"),
              HasSubstr("every revision would import"));
}

TEST_F(NoBuild, AFrameworkWithoutBytecodeIsCompiledOnceAndNotInItsEnvironment) {
  AddGpuWorkerWithEnvironment();
  ASSERT_EQ(
      Shell("cd 'my env'/lib/*/site-packages && mkdir torch && touch torch/__init__.py").status, 0);
  ASSERT_EQ(Shell("cd 'my env'/lib/*/site-packages && mkdir numba && touch numba/__init__.py && "
                  "python -m compileall numba")
                .status,
            0);
  Write("a.py", R"(import importlib.util, os
cached = importlib.util.find_spec("torch").cached
place = "its environment" if "__pycache__" in cached else "a cache"
print("found" if os.path.exists(cached) else "compiled", "torch in", place)
import torch
# An autotuner's choice makes the first process a warm-up, so the log shows two.
os.makedirs(os.environ["TRITON_CACHE_DIR"], exist_ok=True)
open(os.environ["TRITON_CACHE_DIR"] + "/a.autotune.json", "w")
print("recording 12.6-plain")
)");
  const auto log_of = [&](const std::string& options) {
    return Shell(
               fmt::format("warpwatch submit a.py {} >&2 && warpwatch logs last | grep 'torch in'",
                           options))
        .out;
  };
  for (const char* options : {"", "--environment 'my env'"})
    EXPECT_EQ(log_of(options), "compiled torch in a cache\nfound torch in a cache\n");
  EXPECT_EQ(Shell("find 'my env' -name '*.pyc' | grep torch").status, 1);
  ASSERT_EQ(Shell("python -m compileall 'my env'").status, 0);
  EXPECT_EQ(log_of(""), "found torch in its environment\nfound torch in its environment\n");
}

TEST_F(NoBuild, AMissingModuleShowsPythonsOwnWordsAndAMissingPythonIsNamed) {
  AddGpuWorkerWithEnvironment();
  Write("a.py", "import torch_of_nobody");
  const Printed failed = Warpwatch({"submit", "a.py"});
  EXPECT_EQ(failed.status, 2);
  EXPECT_THAT(failed.out, HasSubstr("No module named 'torch_of_nobody'"));
  EXPECT_THAT(failed.out, HasSubstr("env/bin/python' ./a.py"));
  const Printed missing = Shell("w=$(command -v warpwatch); PATH=/nowhere $w submit a.py");
  EXPECT_EQ(missing.status, 2);
  EXPECT_THAT(missing.err, HasSubstr("neither python nor python3 is on PATH"));
}

TEST_F(NoBuild, ItIsNeverGreenUnderToolkitsOrWithoutAGpu) {
  Write("s/warpwatch.toml", "[[benchmark]]\nname = 'b'\ncommand = 'echo recording 12.6-plain'");
  const Submitted unrun = Submit({"s"});
  EXPECT_EQ(unrun.status, 3);
  EXPECT_THAT(unrun.report.comparisons(0).base().reason(), HasSubstr("until it runs on a GPU"));
  AddGpuWorker("gpu");
  const Printed timed = Warpwatch({"submit", "s"});
  EXPECT_EQ(timed.status, 0);
  EXPECT_THAT(timed.out, AllOf(HasSubstr("GPU TIME"), Not(HasSubstr("COMPILE TIME"))));
  const Submitted unreached = Submit({"s", "--toolkit", "12.4,12.6"});
  EXPECT_EQ(unreached.status, 3);
  EXPECT_THAT(unreached.Of("b", "12.6").candidate().reason(),
              HasSubstr("no worker with the NVIDIA H200 has toolkit 12.6"));
  AddGpuWorker("equipped", {{"WARPWATCH_TOOLKITS", environment_["WARPWATCH_TOOLKITS"]}});
  const Submitted unproven = Submit({"s", "--toolkit", "12.4,12.6"});
  EXPECT_EQ(unproven.status, 3);
  EXPECT_THAT(unproven.Of("b", "12.6").candidate().reason(), HasSubstr("did not take effect"));

  Write("s/paths.cu", Must(ReadFile(kPaths)));
  Write("s/warpwatch.toml",
        "[[build]]\nname = 'paths'\nsources = 'paths.cu'\n[[benchmark]]\nname = 'paths'\n"
        "[[benchmark]]\nname = 'b'\nbuild = false\ncommand = 'exit 7'");
  const Submitted mixed = Submit({"s", "--toolkit", "12.4,12.6"});
  EXPECT_NE(mixed.status, 0);
  EXPECT_THAT(mixed.Of("b", "12.6").base().reason(), HasSubstr("status 7"));
}

TEST_F(NoBuild, ItIsComparedBetweenDrivers) {
  Write("s/warpwatch.toml",
        "[[benchmark]]\nname = 'b'\ncommand = 'case $LD_LIBRARY_PATH in *other*) "
        "echo recording 12.6-slow;; *) echo recording 12.6-plain; esac'");
  // This driver is too old for every toolkit of the farm, which does not matter.
  AddGpuWorker("gpu", {{"REPLAY_CUDA", "11.8"}});
  AddGpuWorker("second", {{"REPLAY_DRIVER", "610.1"}, {"LD_LIBRARY_PATH", "/other"}});
  const Submitted job = Submit({"s", "--driver", "580,610"});
  EXPECT_EQ(job.Kernel("driver 610", "walk").verdict(), v1::VERDICT_SLOWER);
  const auto found =
      Warpwatch({"explain", "1", "--format", "json"}).As<v1::GetInvestigationResponse>();
  ASSERT_EQ(found.kernels_size(), 1);
  EXPECT_THAT(found.kernels(0).summary(), HasSubstr("the driver is responsible"));
  const Printed bundled = Warpwatch({"bundle", "1", "-o", "b.tar.gz"});
  EXPECT_EQ(bundled.status, 0) << bundled.err;
}

}  // namespace
}  // namespace warpwatch
