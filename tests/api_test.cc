#include "tests/support/test_farm.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/server_builder.h>

#include "lib/blobs/digest.h"
#include "lib/rpc/upload.h"
#include "tests/support/rig.h"
#include "warpwatch/v1/blob_service.grpc.pb.h"

namespace warpwatch {
namespace {

using Api = FarmTest;

// Sends one message and returns the first reply, as any gRPC tool could.
std::string Exchange(const std::string& address, const std::string& method,
                     const std::string& request) {
  grpc::GenericStub stub(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  grpc::ClientContext context;
  grpc::CompletionQueue queue;
  const auto call = stub.PrepareCall(&context, method, &queue);
  const auto await = [&] {
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
  };
  const grpc::Slice bytes(request);
  grpc::ByteBuffer reply;
  grpc::Status status;
  void* const any_tag = &queue;
  call->StartCall(any_tag);
  await();
  call->WriteLast(grpc::ByteBuffer(&bytes, 1), {}, any_tag);
  await();
  call->Read(&reply, any_tag);
  await();
  call->Finish(&status, any_tag);
  await();
  grpc::Slice whole;
  if (!status.ok() || !reply.DumpToSingleSlice(&whole).ok()) return status.error_message();
  return {whole.begin(), whole.end()};
}

TEST_F(Api, HasTheStandardHealthAndReflectionServices) {
  const std::string address =
      Warpwatch({"up", "--format", "json"}).As<v1::FarmStatus>().server_address();
  // Field 1, SERVING.
  EXPECT_EQ(Exchange(address, "/grpc.health.v1.Health/Check", ""), "\x08\x01");
  // Field 7, list_services.
  EXPECT_THAT(
      Exchange(address, "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
               "\x3a\x01*"),
      AllOf(HasSubstr("warpwatch.v1.FarmService"), HasSubstr("warpwatch.v1.WorkerService")));
}

TEST_F(Api, JsonHasTheFixedFieldsWithZerosAndWithoutUnknowns) {
  Write("a.cu", "__global__ void k(int* x) { *x = 1; }");
  EXPECT_EQ(Shell("warpwatch submit a.cu --toolkit 12.4,12.6 --format json | jq -c '[.job, "
                  "(.comparisons[0] | .benchmark, .base.label, (.kernels[0] | .name, .arch, "
                  ".verdict, .base.spill_load_bytes, .findings, has(\"ratio\")))]'")
                .out,
            R"j(["1","a","12.4","k(int*)","sm_90","VERDICT_SAME_CODE",0,[],false])j"
            "\n");
  for (const std::string command : {"jobs", "logs 1", "cancel 1", "workers", "status"}) {
    EXPECT_EQ(Shell("warpwatch " + command + " --format json | jq -r type").out, "object\n");
  }
}

TEST(BlobCalls, ATreeOfSeveralBatchesComesBackAsItWasSent) {
  Rig rig;
  rig.StartServer("one");
  const Connection farm = rig.Connect("one");
  const ScratchFolder folder = FolderWith({{"empty", ""}, {"large", std::string(3'000'000, 'x')}});
  for (int i = 0; i <= kMaxBatchBlobs; ++i) {
    // The first files fill a batch with their bytes, and the others with their number.
    const std::string padding(i < 5 ? 700'000 : 0, ' ');
    Must(WriteFile(folder.path() / std::to_string(i), std::to_string(i) + padding));
  }
  const FileMap files = Must(FilesBelow(folder.path()));
  const v1::Tree tree = Must(DescribeTree(files));
  Strings digests = {Must(UploadTree(farm, tree, files))};
  // A worker of release 0.1.0 reads a tree in this way.
  EXPECT_EQ(Must(CollectBytes(
                [&](const ByteSink& sink) { return farm.DownloadBlob(digests[0], sink, {}); })),
            tree.SerializeAsString());

  for (const v1::TreeFile& file : tree.files()) digests.push_back(file.digest());
  Strings downloaded;
  const auto hash = [&](const OpenBlob& blob) {
    downloaded.push_back(Digest(Must(CollectBytes(blob.read))));
    return absl::OkStatus();
  };
  Must(farm.DownloadBlobs(digests, hash, {}));
  EXPECT_EQ(downloaded, digests);
  EXPECT_TRUE(absl::IsNotFound(farm.DownloadBlobs({Digest("absent")}, hash, {})));
  const auto fail = [](const OpenBlob&) { return Failure("the disk is full"); };
  EXPECT_EQ(ErrorOf(farm.DownloadBlobs(digests, fail, {})), "the disk is full");
}

TEST(BlobCalls, DownloadsFallBackToTheCallOfTheFirstRelease) {
  struct OldService : v1::BlobService::Service {
    grpc::Status DownloadBlob(grpc::ServerContext*, const v1::DownloadBlobRequest*,
                              grpc::ServerWriter<v1::DownloadBlobResponse>* stream) override {
      stream->Write(Proto<v1::DownloadBlobResponse>("data: 'a'"));
      return grpc::Status::OK;
    }
  } service;
  const ScratchFolder folder = FolderWith();
  const std::string address = "unix:" + (folder.path() / "socket").string();
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort(address, grpc::InsecureServerCredentials())
                          .RegisterService(&service)
                          .BuildAndStart();
  Strings read;
  const auto keep = [&](const OpenBlob& blob) {
    ASSIGN_OR_RETURN(std::string bytes, CollectBytes(blob.read));
    read.push_back(std::move(bytes));
    return absl::OkStatus();
  };
  EXPECT_THAT(
      ErrorOf(
          Connection(address, "").DownloadBlobs({Digest("a"), Digest("a"), Digest("b")}, keep, {})),
      HasSubstr("is damaged"));
  EXPECT_THAT(read, ElementsAre("a", "a"));
}

}  // namespace
}  // namespace warpwatch
