#include "lib/toolkit/probe.h"

#include "lib/files/locations.h"
#include "tests/support/test_farm.h"

namespace warpwatch {
namespace {

void WriteScript(const fs::path& path, const std::string& line) {
  Must(WriteFile(path, "#!/bin/sh\n" + line + "\n"));
  fs::permissions(path, fs::perms::owner_all);
}

TEST(ProgramFolder, IsFoundBehindLinksAndWrappers) {
  const ScratchFolder scratch = FolderWith({{"apart/nvcc.profile", ""}});
  const fs::path top = RealPath(scratch.path()), real = RealPath(TestToolkit("12.6") / "bin");
  const auto calling = [](const fs::path& nvcc) { return "exec " + ShellJoin({nvcc}) + " \"$@\""; };
  Must(MakeLink(real / "nvcc", top / "link/nvcc"));
  WriteScript(top / "script/nvcc", calling(real / "nvcc"));
  WriteScript(top / "nested/nvcc", calling(top / "script/nvcc"));
  // Like ccache, it goes by the name that it is called by.
  WriteScript(top / "cache", "exec " + ShellJoin({real}) + R"(/"${0##*/}" "$@")");
  Must(MakeLink(top / "cache", top / "cached/nvcc"));
  for (const char* name : {"link", "script", "nested", "cached"})
    EXPECT_EQ(Must(ProgramFolderBehind(top / name / "nvcc")), real) << name;

  fs::copy_file(real / "nvcc", top / "apart/nvcc");
  WriteScript(top / "debian/nvcc", calling(top / "apart/nvcc"));
  EXPECT_EQ(Must(ProgramFolderBehind(top / "debian/nvcc")), top / "debian");
}

TEST(MixedToolchain, UsesTheOtherPtxasEvenIfNvccIsDebiansWrapper) {
  const ScratchFolder scratch = FolderWith();
  const fs::path top = RealPath(scratch.path()), real = RealPath(TestToolkit("12.4") / "bin");
  Must(CopyFile(real / "nvcc", top / "apart/nvcc"));
  Must(WriteFile(top / "apart/nvcc.profile", "PATH += " + real.string() + ":\n"));
  WriteScript(top / "usr/bin/nvcc", "exec " + ShellJoin({top / "apart/nvcc"}) + " \"$@\"");
  Must(MakeLink(real / "ptxas", top / "usr/bin/ptxas"));
  Must(OutputOf(
      {{SharedDataPath("mix-toolkits"), top / "usr", TestToolkit("12.6"), top / "mixed"}}));
  Must(WriteFile(top / "k.ptx", ".version 8.0\n.target sm_80\n.address_size 64\n"));
  EXPECT_THAT(
      Must(OutputOf(
          {{top / "mixed/bin/nvcc", "-arch=sm_80", "-cubin", "-Xptxas=--version", "k.ptx"}, top})),
      HasSubstr("V12.6"));
}

}  // namespace
}  // namespace warpwatch
