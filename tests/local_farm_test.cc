#include "tests/support/test_farm.h"

#include <unistd.h>

#include <csignal>

#include "lib/files/locations.h"

namespace warpwatch {
namespace {

class Local : public FarmTest {
 protected:
  Local() : FarmTest(DatabaseOrigin::kFresh) {}
};

TEST_F(Local, StatusStartsNothingAndUpRestartsWhatHasDied) {
  EXPECT_THAT(Status().pids(), IsEmpty());
  Shell("warpwatch up & warpwatch up; wait");
  for (const char* victim : {"postgres", "server", "worker"}) {
    const v1::FarmStatus before = Status();
    ASSERT_EQ(before.pids().size(), 3U);
    kill(static_cast<pid_t>(before.pids().at(victim)), SIGKILL);
    const auto after = Warpwatch({"up", "--format", "json"}).As<v1::FarmStatus>();
    EXPECT_TRUE(after.running()) << victim;
    for (const auto& [name, pid] : before.pids()) {
      EXPECT_EQ(after.pids().at(name) != pid, name == victim) << name << " after " << victim;
    }
  }
  EXPECT_THAT(Warpwatch({"down", "--format", "json"}).As<v1::FarmStatus>().pids(), IsEmpty());
}

TEST_F(Local, AHomeWithSpacesAccentsAndALongPathWorksAndIsPrivate) {
  const fs::path odd = folder_.path() / ("chez Zoé, " + std::string(100, 'x'));
  fs::rename(home_, odd);
  home_ = odd;
  Write("a.cu", "__global__ void k(int* x) { *x = 1; }");
  EXPECT_EQ(Submit({"a.cu", "--toolkit", "12.4,12.6"}).status, 0);
  const fs::path socket = Status().server_address().substr(std::string("unix:").size());
  for (const fs::path& folder : {socket.parent_path(), home_ / "farm"}) {
    EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all) << folder;
  }
}

TEST_F(Local, WorksForAnOrdinaryUser) {
  // A copy, since the build folder may be closed to other users.
  const Printed printed = Shell(
      fmt::format("mkdir -m 777 own && chmod 755 . && cp -r {} own/ && cd own && "
                  "{} env HOME=$PWD WARPWATCH_HOME= WARPWATCH_TOOLKITS= PATH=/usr/bin:/bin sh -c "
                  "'bin/warpwatch jobs; status=$?; bin/warpwatch down; exit $status'",
                  ShellJoin({InstallRoot() / "bin", InstallRoot() / "libexec"}),
                  geteuid() == 0 ? "setpriv --reuid=65534 --regid=65534 --clear-groups" : ""));
  EXPECT_EQ(printed.status, 0) << printed.err;
  EXPECT_THAT(printed.out, AllOf(HasSubstr("No jobs"), HasSubstr("own/.local/share/warpwatch")));
}

TEST_F(Local, ANewChoiceOfToolkitsIsNoticed) {
  const std::string both = environment_["WARPWATCH_TOOLKITS"];
  environment_["WARPWATCH_TOOLKITS"] = "missing";
  EXPECT_THAT(Warpwatch({"workers"}).out, HasSubstr("problem: WARPWATCH_TOOLKITS names"));
  environment_["WARPWATCH_TOOLKITS"] = both;
  const auto list = Warpwatch({"toolkit", "list", "--format", "json"}).As<v1::ToolkitList>();
  EXPECT_THAT(list.DebugString(), HasSubstr(fs::canonical(TestToolkit("12.6")).string()));
}

TEST_F(Local, AWrapperOnPathStandsForTheToolkitThatItCalls) {
  const fs::path real = fs::canonical(TestToolkit("12.6"));
  for (const std::string tool : {"nvcc", "ptxas"}) {
    Write("wrappers/bin/" + tool,
          fmt::format("#!/bin/sh\nexec {} \"$@\"\n", ShellJoin({real / "bin" / tool})));
  }
  Write("mute/nvcc", "#!/bin/sh\necho no licence; exit 1\n");
  ASSERT_EQ(Shell("chmod +x wrappers/bin/* mute/nvcc").status, 0);
  environment_["WARPWATCH_TOOLKITS"] = "";
  environment_["PATH"].insert(0,
                              fmt::format("{0}/mute:{0}/wrappers/bin:", folder_.path().string()));
  Write("k.cu", "__global__ void k(int* x) { *x = 1; }");
  ASSERT_EQ(Submit({"k.cu", "--toolkit", "12.6"}).status, 0);
  EXPECT_THAT(Warpwatch({"logs", "1"}).out, HasSubstr("nvcc 12.6.85 at " + real.string() + ","));
  EXPECT_THAT(Status().DebugString(),
              HasSubstr("mute/nvcc does not say which toolkit it calls (no licence)"));
}

TEST_F(Local, AnUnreachableRemoteFarmIsAnErrorAndNothingIsStarted) {
  environment_["WARPWATCH_SERVER"] = "unix:" + (folder_.path() / "nobody.sock").string();
  const Printed printed = Warpwatch({"submit", kPaths});
  EXPECT_EQ(printed.status, 3);
  EXPECT_THAT(printed.err, HasSubstr("is not available"));
  EXPECT_FALSE(IsFolder(home_ / "farm"));
}

TEST_F(Local, EveryCommandsHelpHasExamples) {
  for (const std::string command : {"", "submit", "jobs", "show", "logs", "cancel", "delete", "gc",
                                    "workers", "init", "diff", "toolkit add", "toolkit list",
                                    "toolkit remove", "login", "logout", "up", "down", "status"}) {
    const Printed printed = Shell("warpwatch " + command + " --help");
    EXPECT_EQ(printed.status, 0);
    EXPECT_THAT(printed.out, HasSubstr("Examples:\n  warpwatch " + command));
    for (const std::string& line : Split(printed.out, "\n")) EXPECT_LE(line.size(), 100U) << line;
  }
}

}  // namespace
}  // namespace warpwatch
