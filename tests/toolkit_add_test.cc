#include "tests/support/test_farm.h"

#include "client/toolkits/unpack.h"
#include "lib/blobs/digest.h"
#include "lib/files/locations.h"
#include "tests/support/file_server.h"

namespace warpwatch {
namespace {

// A mirror in NVIDIA's layout, packed from a real toolkit.
class Archives : public FarmTest {
 protected:
  Archives() {
    environment_["WARPWATCH_TOOLKITS"] = TestToolkit("12.4");
    environment_["no_proxy"] = "127.0.0.1";
    const std::string parts = Pack("cuda_nvcc", "tar", "bin nvvm/bin nvvm/libdevice") + "," +
                              Pack("cuda_cudart", "tar.gz",
                                   "targets/*/bin targets/*/nvvm targets/*/include "
                                   "targets/*/lib/libcudart* targets/*/lib/libcudadevrt*");
    Write("mirror/redistrib_12.6.3.json", R"({"release_label": "12.6.3", )" + parts + "}");
    Write("mirror/redistrib_12.6.0.json", "{}");
    Write("a.cu", "__global__ void k(int* x) { *x = 1; }\nint main() {}");
  }

  std::string Pack(const std::string& name, const std::string& kind, const std::string& files) {
    const std::string path = fmt::format("{0}/linux/{0}-archive.{1}", name, kind);
    const fs::path archive = Write("mirror/" + path, "");
    const Printed packed =
        Shell(fmt::format("cd {} && tar -caf {} --transform 's,^,top/,S' $(ls -d {})",
                          ShellJoin({TestToolkit("12.6")}), ShellJoin({archive}), files));
    EXPECT_EQ(packed.status, 0) << packed.err;
    const std::string entry =
        fmt::format(R"({{"relative_path": "{}", "sha256": "{}", "size": "{}"}})", path,
                    Must(DigestOfFile(archive)), fs::file_size(archive));
    return fmt::format(R"("{0}": {{"version": "12.6.85", "linux-x86_64": {1}, "linux-sbsa": {1}}})",
                       name, entry);
  }

  const fs::path root_ = ToolkitsFolder(home_) / "12.6";
};

TEST_F(Archives, AToolkitFromAMirrorIsUsedByTheRunningFarm) {
  const FileServer mirror(folder_.path() / "mirror");
  Warpwatch({"up"});
  const Printed added = Warpwatch({"toolkit", "add", "12.6", "--from", mirror.url()});
  ASSERT_EQ(added.status, 0) << added.err;
  EXPECT_EQ(Submit({"a.cu", "--toolkit", "12.4,12.6"}).Of("a", "12.6").verdict(),
            v1::VERDICT_SAME_CODE);
  EXPECT_THAT(Warpwatch({"logs", "1"}).out, HasSubstr(root_.string()));
  EXPECT_THAT(Warpwatch({"toolkit", "add", "12.6", "--from", mirror.url()}).err,
              Not(HasSubstr("Fetching")));

  const Printed unknown = Warpwatch({"toolkit", "add", "12.7", "--from", mirror.url()});
  EXPECT_EQ(unknown.status, 2);
  EXPECT_THAT(unknown.err, HasSubstr("its releases are 12.6.0, 12.6.3"));
}

TEST_F(Archives, AVersionThatWarpwatchToolkitsHasIsInstalledOnlyToAddToItAndIsThenUsed) {
  const std::string add = "warpwatch toolkit add 12.6 --from mirror --for a.cu ";
  ASSERT_EQ(Shell(add + "&& mv " + ShellJoin({root_}) + " listed").status, 0);
  const fs::path listed = folder_.path() / "listed";
  environment_["WARPWATCH_TOOLKITS"] = listed;
  std::string release = Must(ReadFile(folder_.path() / "mirror/redistrib_12.6.3.json"));
  release.insert(1, Pack("libnvjitlink", "tar", "targets/*/lib/libnvJitLink*") + ",");
  Write("mirror/redistrib_12.6.3.json", release);
  EXPECT_THAT(Shell(add + "--library nvJitLink").err, HasSubstr("Workers now use this copy"));
  const auto in_use = Warpwatch({"toolkit", "list", "--format", "json"}).As<v1::ToolkitList>();
  EXPECT_EQ(in_use.toolkits(0).toolkit().root(), RealPath(root_));

  RemoveAll(root_);
  for (const char* part : {"include/cuda_profiler_api.h", "include/nvtx3/nvToolsExt.h",
                           "lib/libcupti.so", "lib/stubs/libcuda.so", "lib/stubs/libnvidia-ml.so"})
    Must(WriteFile(ListFolder(listed / "targets").at(0) / part, ""));
  const Printed needless = Shell(add);
  EXPECT_EQ(needless.status, 0);
  EXPECT_THAT(needless.err, HasSubstr("Nothing was installed"));
  EXPECT_FALSE(IsFolder(root_));
}

TEST_F(Archives, TheLibrariesOfACrossTargetAreNotTheMachines) {
  ASSERT_EQ(Warpwatch({"toolkit", "add", "12.6", "--from", "mirror"}).status, 0);
  Must(WriteFile(root_ / "targets/aarch64-qnx/lib/libcudart.so", ""));
  const auto list = Warpwatch({"toolkit", "list", "--format", "json"}).As<v1::ToolkitList>();
  EXPECT_THAT(list.toolkits(1).toolkit().library_folders(), ElementsAre(HasSubstr("-linux/lib")));
}

TEST_F(Archives, OnlyAToolkitThatWasAddedIsRemovedAndTheFarmForgetsIt) {
  ASSERT_EQ(Shell("warpwatch toolkit add 12.6 --from mirror && warpwatch up").status, 0);
  const Printed listed = Warpwatch({"toolkit", "remove", "12.6", "12.4"});
  EXPECT_EQ(listed.status, 2);
  EXPECT_THAT(listed.err, HasSubstr("no toolkit 12.4"));
  EXPECT_TRUE(IsFolder(root_));
  EXPECT_THAT(Warpwatch({"toolkit", "remove", "12.6"}).out, HasSubstr("Removed toolkit 12.6.85"));
  EXPECT_FALSE(IsFolder(root_));
  const v1::FarmStatus status = Status();
  for (const v1::Toolkit& toolkit : status.workers(0).inventory().toolkits())
    EXPECT_NE(toolkit.root(), RealPath(root_));

  Must(MakeLink(folder_.path() / "own", root_));
  ASSERT_EQ(Shell("WARPWATCH_HOME=$PWD/other warpwatch toolkit add 12.6 --from mirror && mv "
                  "other/toolkits/12.6 own")
                .status,
            0);
  EXPECT_EQ(Warpwatch({"toolkit", "remove", "12.6"}).status, 0);
  EXPECT_FALSE(IsFolder(root_));
  EXPECT_TRUE(IsProgram(folder_.path() / "own/bin/nvcc"));
}

TEST_F(Archives, ADamagedArchiveInAFolderInstallsNothing) {
  Shell("echo >> mirror/cuda_cudart/linux/cuda_cudart-archive.tar.gz");
  const Printed printed = Warpwatch({"toolkit", "add", "12.6", "--from", "mirror"});
  EXPECT_EQ(printed.status, 3);
  EXPECT_THAT(printed.err, HasSubstr("is damaged"));
  EXPECT_FALSE(IsFolder(root_));
}

using Unpacking = FarmTest;

TEST_F(Unpacking, NothingIsWrittenOutsideTheToolkit) {
  Write("top/file", "");
  Shell(
      "tar -cPf up.tar --transform 's,file,../escaped,' top/file; ln -s .. top/link; "
      "tar -cf link.tar --transform 's,file,link/escaped,' top/link top/file");
  for (const char* name : {"up.tar", "link.tar"}) {
    EXPECT_THAT(ErrorOf(UnpackArchive(folder_.path() / name, folder_.path() / "root")),
                HasSubstr("cannot unpack"));
  }
  EXPECT_FALSE(IsFile(folder_.path() / "escaped"));
}

}  // namespace
}  // namespace warpwatch
