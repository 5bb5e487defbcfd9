#include "tests/support/test_farm.h"

#include <absl/time/clock.h>
#include <sys/wait.h>

#include <csignal>

#include <algorithm>
#include <functional>
#include <vector>
#include "client/local/local_farm.h"
#include "lib/codegen/kernel_name.h"
#include "lib/files/locations.h"
#include "lib/toolkit/probe.h"

namespace warpwatch {
namespace {

// The build folder holds only a link, which a sandbox does not see if the checkout is under /tmp.
fs::path SharedHome() { return RealPath(InstallRoot() / "tests/home"); }

template <class T>
const T& TheOnly(const std::vector<const T*>& found, const std::string& what) {
  if (found.size() != 1) throw std::runtime_error(fmt::format("{} of {}", found.size(), what));
  return *found.front();
}

}  // namespace

fs::path TestToolkit(const std::string& version) {
  fs::path root = ToolkitsFolder(SharedHome()) / version;
  if (!IsFolder(root)) throw std::runtime_error("scripts/test installs " + root.string());
  return root;
}

std::string TestHostCompiler() {
  return Must(ProbeToolkit(TestToolkit("12.0") / "bin/nvcc", FindHostCompilers(SharedHome()),
                           SharedHome()))
      .host_compilers()
      .at(0)
      .path();
}

const v1::Comparison& Submitted::Of(const std::string& benchmark,
                                    const std::string& candidate) const {
  std::vector<const v1::Comparison*> found;
  for (const v1::Comparison& one : report.comparisons()) {
    if (one.benchmark() == benchmark && one.candidate().label() == candidate) found.push_back(&one);
  }
  return TheOnly(found, benchmark + " with " + candidate);
}

const v1::KernelComparison& Submitted::Kernel(const std::string& candidate,
                                              const std::string& name) const {
  std::vector<const v1::KernelComparison*> found;
  for (const v1::Comparison& one : report.comparisons()) {
    for (const v1::KernelComparison& kernel : one.kernels()) {
      if (one.candidate().label() == candidate && ShortName(kernel.name()) == name) {
        found.push_back(&kernel);
      }
    }
  }
  return TheOnly(found, name + " with " + candidate);
}

FarmTest::FarmTest(DatabaseOrigin origin) {
  if (origin == DatabaseOrigin::kTemplate) CopyDatabaseTemplate(home_ / "farm/database");
  std::erase_if(environment_, [](const auto& one) { return one.first.starts_with("WARPWATCH_"); });
  environment_["PATH"] = (InstallRoot() / "bin").string() + ":" + EnvironmentVariable("PATH");
  environment_["WARPWATCH_TOOLKITS"] =
      TestToolkit("12.4").string() + ":" + TestToolkit("12.6").string();
  // The same results on a machine that has a GPU.
  environment_["CUDA_VISIBLE_DEVICES"] = "-1";
  for (const fs::path shared : {"compilers", "cache/accepted"}) {
    Must(MakeFolder(SharedHome() / shared));
    Must(MakeFolder((home_ / shared).parent_path()));
    fs::create_directory_symlink(SharedHome() / shared, home_ / shared);
  }
}

FarmTest::~FarmTest() {
  for (const Service& worker : workers_) EXPECT_EQ(ErrorOf(worker.Stop()), "");
  EXPECT_EQ(ErrorOf(LocalFarm(home_).Down()), "");
}

fs::path FarmTest::Write(const std::string& name, const std::string& bytes) const {
  Must(WriteFile(folder_.path() / name, bytes));
  return folder_.path() / name;
}

Printed FarmTest::Shell(const std::string& script) const {
  const ScratchFolder scratch = FolderWith();
  const std::string errors = scratch.path() / "errors";
  Command command{.arguments = {*FindProgram("bash"), "-c", "exec 2>\"$0\"\n" + script, errors},
                  .folder = folder_.path(),
                  .environment = environment_};
  command.environment["WARPWATCH_HOME"] = home_;
  // Run would end the farm's daemons along with the command.
  const fs::path output = scratch.path() / "output";
  const Descriptor input = Must(LockFile(scratch.path() / "input", true));
  int status = 0;
  waitpid(Must(StartDetached(command, input, output)), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), Must(ReadFile(output)),
          Must(ReadFile(errors))};
}

Printed FarmTest::Warpwatch(const Strings& arguments) const {
  return Shell("warpwatch " + ShellJoin(arguments));
}

Submitted FarmTest::Submit(Strings arguments) const {
  arguments.insert(arguments.begin(), {"submit", "--format", "json"});
  const Printed printed = Warpwatch(arguments);
  return {printed.As<v1::GetReportResponse>(), printed.status};
}

v1::GetReportResponse FarmTest::Show(const std::string& job) const {
  return Warpwatch({"show", job, "--format", "json"}).As<v1::GetReportResponse>();
}

v1::FarmStatus FarmTest::Status() const {
  return Warpwatch({"status", "--format", "json"}).As<v1::FarmStatus>();
}

const Service& FarmTest::AddGpuWorker(const std::string& name, const Environment& changes,
                                      const Strings& arguments) {
  const auto farm = Warpwatch({"up", "--format", "json"}).As<v1::FarmStatus>();
  Command command{
      .arguments = {InstallRoot() / "tests/replay-worker", "--server", farm.server_address(),
                    "--name", name, "--build-slots", "0", "--allow-unsandboxed"},
      .environment = changes};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  // It has a home of its own and none of the tests' toolkits, as another machine would.
  command.environment.insert(
      {{"WARPWATCH_HOME", folder_.path() / name}, {"PATH", "/usr/bin:/bin"}});
  const Service& worker = workers_.emplace_back(folder_.path(), name, SIGINT);
  Must(worker.Start(command, ""));
  Await("worker " + name, [&] {
    return std::ranges::any_of(Status().workers(), [&](const v1::Worker& one) {
      return one.name() == name && one.online();
    });
  });
  return worker;
}

}  // namespace warpwatch
