// The limits on tasks, jobs and uploads.

#include "lib/blobs/digest.h"
#include "lib/blobs/tree.h"
#include "lib/rpc/upload.h"
#include "server/jobs/submission.h"
#include "tests/support/test_rig.h"

namespace warpwatch {
namespace {

using FarmLimits = RigTest;

TEST_F(FarmLimits, ExceedingALimitFailsWithAMessageThatNamesTheLimit) {
  AddWorker("w", {"--max-memory", "400M", "--max-disk", "30M", "--max-processes", "40"});
  for (const auto& [command, limit] :
       {std::pair("head -c 40M /dev/zero >/tmp/a >b; sleep 60", "30 MiB of disk"),
        std::pair("for i in $(seq 50); do sleep 60 & done; wait", "40 processes"),
        std::pair("(head -c 500M /dev/zero; sleep 60) | tail", "400 MiB of memory")}) {
    WriteSuite(command);
    EXPECT_THAT(Warpwatch({"submit", "s", "--toolkit", "12.6"}).out, HasSubstr(limit));
  }
  WriteSuite("true", "timeout = '25h'");
  EXPECT_THAT(Warpwatch({"submit", "s"}).err, HasSubstr("past the limit of 24 hours"));
  WriteSuite("true", "gpus = 2");
  EXPECT_THAT(Warpwatch({"submit", "s"}).err, HasSubstr("multi-GPU benchmarks are not supported"));
  WriteSuite("true");
  EXPECT_THAT(Shell("warpwatch submit s $(seq -f '--flags=-DN=%g' 300)").err,
              HasSubstr("300 variants are past the limit of 256"));
}

TEST_F(FarmLimits, FilesPastALimitAreNamedBeforeTheyAreReadAndByTheServerToo) {
  WriteSuite("true", "data = 'meshes'");
  // These files are sparse, and so take no space.
  const Printed data = Shell("mkdir s/meshes; truncate -s 101G s/meshes/wing; warpwatch submit s");
  EXPECT_EQ(data.status, 2);
  EXPECT_THAT(data.err, AllOf(HasSubstr("limit of 100 GiB"), HasSubstr("meshes/wing")));
  const Printed snapshot =
      Shell("truncate -s 99G s/meshes/wing; truncate -s 2049M s/core; warpwatch submit s");
  EXPECT_EQ(snapshot.status, 2);
  EXPECT_THAT(snapshot.err, AllOf(HasSubstr("limit of 2 GiB"), HasSubstr("core")));
  EXPECT_EQ(rig_.Number("SELECT count(*) FROM blobs"), 0);

  // A client of release 0.1.0 checks nothing. Here, the server is made to believe that a file is
  // large.
  const FileMap files = {{"core", Write("core", "large")}, {"k.cu", Write("k.cu", "small")}};
  v1::JobRequest request;
  request.set_snapshot(Must(UploadTree(rig_.Connect("one"), Must(DescribeTree(files)), files)));
  Must(rig_.database().Query("UPDATE blobs SET size_bytes = 3e9 WHERE digest = $1",
                             {Digest("large")}));
  EXPECT_THAT(ErrorOf(AdoptTrees(rig_.database(), request)),
              HasSubstr("largest files: core (2862 MiB), k.cu (5 B)"));
}

}  // namespace

}  // namespace warpwatch
