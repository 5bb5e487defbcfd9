// A task's folder in which a test runs the real shim and a real toolkit, with no farm around them.
#pragma once

#include <fmt/ranges.h>

#include "lib/files/locations.h"
#include "lib/toolkit/probe.h"
#include "tests/support/test_farm.h"
#include "worker/build/provenance.h"

namespace warpwatch {

class ShimFolder {
 public:
  // `files` are those of the snapshot.
  ShimFolder(const std::string& toolkit, const std::map<std::string, std::string>& files)
      : toolkit_(Must(ProbeToolkit(TestToolkit(toolkit) / "bin/nvcc", /*compilers=*/{}, path()))) {
    for (const auto& [name, bytes] : files) Must(WriteFile(source() / name, bytes));
    Must(MakeLink(toolkit_.root(), path() / "toolkit"));
    Must(WriteFile(path() / "compiler", host_compiler_));
    Must(WriteFile(path() / "archs", fmt::to_string(fmt::join(toolkit_.archs(), "\n"))));
    Must(WriteFile(path() / "stamp.h", kStampHeader));
  }

  const fs::path& path() const { return folder_.path(); }
  fs::path source() const { return path() / "source"; }
  const v1::Toolkit& toolkit() const { return toolkit_; }

  // Runs a script in which `nvcc` is the shim.
  void RunWithShim(const std::string& script, const std::string& arch) const {
    Must(WriteFile(path() / "spec", Spec(arch).SerializeAsString()));
    RunScript(script, {HelperPath("warpwatch-nvcc"), path()});
  }

  // Runs a script in which `nvcc` is the toolkit's own.
  void RunWithPlainNvcc(const std::string& script) const {
    RunScript(script, {toolkit_.root() + "/bin/nvcc", "-ccbin", host_compiler_});
  }

  // The specification of a project's own build.
  static v1::BuildSpec Spec(const std::string& arch) {
    return Proto<v1::BuildSpec>(fmt::format("arch: '{}' build {{ command: 'make' }}", arch));
  }

 private:
  void RunScript(const std::string& script, const Strings& nvcc) const {
    Must(OutputOf(
        {{"bash", "-ec", fmt::format("nvcc() {{ {} \"$@\"; }}\n{}", ShellJoin(nvcc), script)},
         source()}));
  }

  const ScratchFolder folder_ = FolderWith();
  const std::string host_compiler_ = TestHostCompiler();
  const v1::Toolkit toolkit_;
};

}  // namespace warpwatch
