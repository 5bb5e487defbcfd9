// What a task may see and do, and what a worker offers where its sandbox is weak.

#include "worker/task/sandbox.h"
#include "lib/files/locations.h"
#include "tests/support/require_sandbox.h"
#include "tests/support/test_rig.h"

namespace warpwatch {
namespace {

using Sandboxing = RigTest;

TEST_F(Sandboxing, ATaskSeesNoSecretAndWritesNothingOutsideItsFolder) {
  REQUIRE_SANDBOX(Sandbox::UnavailableReason());
  AddWorker("w");
  const std::string home = rig_.folder() / "w";
  const std::string secret = Write("secret", "hunter2");
  WriteSuite(fmt::format(R"sh(
      echo "user $(id -u) $(grep CapEff /proc/self/status | tr -d '\t') nets $(grep -c : /proc/net/dev) ls $(ls {0}/work/* | wc -l)"
      cat {1} /proc/*/environ | grep -ac 'hunter2\|WARPWATCH_TOKEN' | sed 's/^/secrets /'
      for place in / /usr /usr/local /etc /dev {0}/cache/blobs {2}; do touch $place/x 2>/dev/null && echo wrote $place; done
      ls {0}/cache {3}/sockets 2>/dev/null | sed 's/^/saw /'
      touch own /tmp/own && echo own is writable
      ln -s {1} result.json)sh",
                         home, secret, TestToolkit("12.6").string(), rig_.folder().string()),
             "results = 'result.json'");
  const Printed submitted = Warpwatch({"submit", "s", "--toolkit", "12.6", "--rounds", "1"});
  EXPECT_THAT(
      Warpwatch({"logs", "1"}).out,
      AllOf(HasSubstr("user 65534 CapEff:0000000000000000 nets 1 ls 1\n"), HasSubstr("\nsecrets 0"),
            HasSubstr("\nown is writable"), Not(HasSubstr("\nwrote ")), Not(HasSubstr("\nsaw "))));
  EXPECT_THAT(submitted.out, AllOf(HasSubstr("result.json"), Not(HasSubstr("is not JSON"))));
}

TEST_F(Sandboxing, WhereProcIsMaskedARunCanNameItsThreadsAndActsOnlyOnItsOwnProcesses) {
  REQUIRE_SANDBOX(Sandbox::UnavailableReason());
  Write("s/act.py", R"(import errno, fcntl, os, resource, signal, subprocess, sys, threading
REFUSALS = (errno.EPERM, errno.EACCES, errno.EROFS, errno.ENOSYS)
def attempt(name, act):
    try:
        act()
        print("may", name)
    except OSError as error:
        print("cannot" if error.errno in REFUSALS else "failed to", name)
def write(path, text):
    with open(path, "w") as file:
        file.write(text)
def act_on(whom, pid):
    attempt("signal " + whom, lambda: os.kill(pid, signal.SIGCONT))
    attempt("signal the group of " + whom, lambda: os.killpg(os.getpgid(pid), signal.SIGCONT))
    attempt("limit " + whom, lambda: resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0)))
    attempt("pin " + whom, lambda: os.sched_setaffinity(pid, os.sched_getaffinity(0)))
    attempt("renice " + whom, lambda: os.setpriority(os.PRIO_PROCESS, pid, 19))
    attempt("read the variables of " + whom, lambda: open(f"/proc/{pid}/environ", "rb").read())
    attempt("open the memory of " + whom, lambda: open(f"/proc/{pid}/mem", "rb"))
    attempt("enter the folder of " + whom, lambda: os.listdir(f"/proc/{pid}/cwd"))
worker = int(open(sys.argv[1]).read())
act_on("a child", subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
act_on("the worker", worker)
attempt("see the worker", lambda: open(f"/proc/{worker}/cmdline").read())
attempt("change a mode", lambda: os.chmod("/proc/version", 0o444))
attempt("signal the worker by a descriptor", lambda: signal.pidfd_send_signal(os.open(f"/proc/{worker}", 0), 0))
attempt("send SIGIO to the worker", lambda: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, worker))
attempt("signal everyone", lambda: os.kill(-1, 0))
attempt("open a setting", lambda: os.open("/proc/sys/kernel/core_pattern", os.O_WRONLY))
attempt("name a thread", lambda: write(f"/proc/self/task/{threading.get_native_id()}/comm", "cuda"))
)");
  const std::string pid_file = Write("shared/pid", "");
  WriteSuite("/usr/bin/python3 act.py " + pid_file + " >said; cat said");
  environment_["WORKER_TOKEN"] = rig_.TokenFor(v1::ROLE_WORKER);
  environment_["WARPWATCH_TOOLKITS"] = TestToolkit("12.6");
  // The outer bubblewrap stands for a container engine.
  const Printed printed = Shell(fmt::format(R"sh(
      WARPWATCH_TOKEN=$WORKER_TOKEN bwrap --dev-bind / / --ro-bind /dev/null /proc/meminfo \
        sh -c 'echo $$ >shared/pid; exec "$0" --share shared --idle-exit 60s' {} &
      for try in $(seq 300); do warpwatch workers | grep -q H200 && break; sleep 0.2; done
      warpwatch submit s --toolkit 12.6 --rounds 1 >&2
      warpwatch logs 1
      kill $(cat shared/pid); wait)sh",
                                            ShellJoin({InstallRoot() / "tests/replay-worker"})));
  for (const std::string act : {"signal", "signal the group of", "limit", "pin", "renice",
                                "read the variables of", "enter the folder of"}) {
    EXPECT_THAT(printed.out, AllOf(HasSubstr("may " + act + " a child\n"),
                                   HasSubstr("cannot " + act + " the worker\n")))
        << printed.err;
  }
  for (const char* line :
       {"cannot open the memory of the worker", "cannot signal the worker by a descriptor",
        "cannot send SIGIO to the worker", "cannot signal everyone", "cannot open a setting",
        "cannot change a mode", "may see the worker", "may name a thread"})
    EXPECT_THAT(printed.out, HasSubstr(line));
}

TEST_F(Sandboxing, AWorkerWithoutASandboxStartsOnlyIfAllowedAndReportsTheProblem) {
  Write("fake/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create a new namespace'; exit 1");
  environment_["WARPWATCH_TOKEN"] = rig_.TokenFor(v1::ROLE_WORKER);
  const std::string worker =
      "chmod +x fake/bwrap; PATH=$PWD/fake:$PATH warpwatch-worker --idle-exit 1s";
  EXPECT_THAT(Shell(worker).err,
              AllOf(HasSubstr("No permissions"), HasSubstr("--allow-unsandboxed")));
  EXPECT_EQ(Shell(worker + " --allow-unsandboxed").status, 0);
  environment_["WARPWATCH_TOKEN"] = rig_.TokenFor(v1::ROLE_VIEWER);
  EXPECT_THAT(Warpwatch({"workers"}).out, HasSubstr("problem: it has no sandbox"));
  EXPECT_THAT(Shell("PATH=$PWD/fake:$PATH warpwatch doctor").out,
              testing::ContainsRegex("PROBLEM +sandbox.*Install bubblewrap.*ok +connection"));
}

TEST_F(Sandboxing, AGpuIsOfferedOnlyOnceCudaStartsInTheSandbox) {
  const auto workers = [&] {
    return Warpwatch({"workers", "--format", "json"}).As<v1::ListWorkersResponse>().workers();
  };
  Must(WriteFile(rig_.folder() / "a/no-cuda", ""));
  Must(WriteFile(rig_.folder() / "b/no-driver", ""));
  AddWorker("a");
  AddWorker("b");
  EXPECT_THAT(workers()[0].inventory().gpus(), IsEmpty());
  EXPECT_THAT(workers()[0].inventory().problems(),
              testing::Contains(HasSubstr("does not start inside the sandbox (CUDA error 304)")));
  EXPECT_THAT(workers()[1].inventory().gpus(), IsEmpty());
  RemoveAll(rig_.folder() / "b/no-driver");
  Await("the late driver's GPU", [&] { return workers()[1].inventory().gpus_size() == 1; });
}

TEST_F(Sandboxing, DoctorAcceptsAMachineWithNoGpuAndNotAFullDisk) {
  REQUIRE_SANDBOX(Sandbox::UnavailableReason());
  if (fs::exists("/dev/nvidiactl")) GTEST_SKIP() << "this machine has a GPU";
  const Printed healthy = Warpwatch({"doctor"});
  EXPECT_EQ(healthy.status, 0) << healthy.out;
  EXPECT_THAT(healthy.out, HasSubstr("only compiles"));
  const Printed full =
      Shell("bwrap --dev-bind / / --size 9000000 --tmpfs $WARPWATCH_HOME warpwatch doctor");
  EXPECT_EQ(full.status, 3);
  EXPECT_THAT(full.out, testing::ContainsRegex("PROBLEM +other.*the disk that holds")) << full.err;
}

}  // namespace

}  // namespace warpwatch
