#include "lib/rpc/connection.h"
#include "server/api/services.h"
#include "server/store/blobs.h"
#include "server/store/claims.h"
#include "warpwatch/v1/blob_service.grpc.pb.h"

namespace warpwatch {
namespace {

class BlobService : public v1::BlobService::Service {
 public:
  explicit BlobService(Site& site) : site_(site), database_(site.database) {}

  grpc::Status FindMissingBlobs(grpc::ServerContext* context,
                                const v1::FindMissingBlobsRequest* request,
                                v1::FindMissingBlobsResponse* response) override {
    return ServeCall(site_, *context, "FindMissingBlobs", [&](const CallContext& call) {
      RETURN_IF_ERROR(CheckWorkerAccess(call, *context));
      const Strings digests(request->digests().begin(), request->digests().end());
      ASSIGN_OR_RETURN(const Strings missing, MissingBlobs(database_, digests));
      response->mutable_digests()->Add(missing.begin(), missing.end());
      return absl::OkStatus();
    });
  }

  grpc::Status UploadBlob(grpc::ServerContext* context,
                          grpc::ServerReader<v1::UploadBlobRequest>* stream,
                          v1::UploadBlobResponse*) override {
    return ServeCall(site_, *context, "UploadBlob", [&](const CallContext& call) {
      RETURN_IF_ERROR(CheckWorkerAccess(call, *context));
      v1::UploadBlobRequest request;
      // The first message has the digest.
      stream->Read(&request);
      const std::string digest = request.digest();
      return PutBlob(database_, digest, [&](const ByteSink& sink) {
        do {
          RETURN_IF_ERROR(sink(request.data()));
        } while (stream->Read(&request));
        return absl::OkStatus();
      });
    });
  }

  grpc::Status DownloadBlob(grpc::ServerContext* context, const v1::DownloadBlobRequest* request,
                            grpc::ServerWriter<v1::DownloadBlobResponse>* stream) override {
    return ServeCall(site_, *context, "DownloadBlob", [&](const CallContext& call) {
      RETURN_IF_ERROR(CheckWorkerAccess(call, *context, request->digest()));
      return GetBlob(database_, request->digest(), [&](std::string_view piece) {
        v1::DownloadBlobResponse response;
        response.set_data(piece.data(), piece.size());
        return stream->Write(response) ? absl::OkStatus() : absl::CancelledError("");
      });
    });
  }

 private:
  // A worker may use blobs only while it holds a task, and may download only that task's blobs.
  // Callers with other roles are not restricted.
  absl::Status CheckWorkerAccess(const CallContext& call, const grpc::ServerContext& context,
                                 const std::optional<std::string>& download = std::nullopt) {
    if (call.caller.role != v1::ROLE_WORKER) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Strings trees,
                     TreesOfAttempt(database_, HeaderOf(context, kAttemptHeader)));
    if (!download) return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool belongs_to_task, IsInTrees(database_, *download, trees));
    if (belongs_to_task) return absl::OkStatus();
    return absl::PermissionDeniedError("the blob does not belong to the attempt's task");
  }

  Site& site_;
  Database& database_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeBlobService(Site& site) {
  return std::make_unique<BlobService>(site);
}

}  // namespace warpwatch
