#include "lib/rpc/connection.h"
#include "server/api/services.h"
#include "server/store/blobs.h"
#include "server/store/claims.h"
#include "warpwatch/v1/blob_service.grpc.pb.h"

namespace warpwatch {
namespace {

// Collects the chunks of small blobs, so that they share a response.
class ChunkSender {
 public:
  explicit ChunkSender(grpc::ServerWriter<v1::DownloadBlobsResponse>& stream) : stream_(stream) {}

  absl::Status Add(std::int64_t blob_bytes, std::string_view piece) {
    v1::BlobChunk& chunk = *response_.add_chunks();
    chunk.set_blob_bytes(blob_bytes);
    chunk.set_data(piece.data(), piece.size());
    unsent_bytes_ += std::ssize(piece);
    return unsent_bytes_ < kMaxSmallBlobBytes ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    unsent_bytes_ = 0;
    if (response_.chunks().empty()) return absl::OkStatus();
    return stream_.Write(std::exchange(response_, {})) ? absl::OkStatus()
                                                       : absl::CancelledError("");
  }

 private:
  grpc::ServerWriter<v1::DownloadBlobsResponse>& stream_;
  v1::DownloadBlobsResponse response_;
  std::int64_t unsent_bytes_ = 0;
};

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
      RETURN_IF_ERROR(CheckWorkerAccess(call, *context, {request->digest()}));
      return GetBlob(database_, request->digest(), [&](std::string_view piece) {
        v1::DownloadBlobResponse response;
        response.set_data(piece.data(), piece.size());
        return stream->Write(response) ? absl::OkStatus() : absl::CancelledError("");
      });
    });
  }

  grpc::Status UploadBlobs(grpc::ServerContext* context, const v1::UploadBlobsRequest* request,
                           v1::UploadBlobsResponse*) override {
    return ServeCall(site_, *context, "UploadBlobs", [&](const CallContext& call) {
      RETURN_IF_ERROR(CheckWorkerAccess(call, *context));
      return PutBlobs(database_, *request);
    });
  }

  grpc::Status DownloadBlobs(grpc::ServerContext* context, const v1::DownloadBlobsRequest* request,
                             grpc::ServerWriter<v1::DownloadBlobsResponse>* stream) override {
    return ServeCall(site_, *context, "DownloadBlobs", [&](const CallContext& call) {
      if (request->digests_size() > kMaxBatchBlobs)
        return BadInput("a batch is past the limit of {} blobs", kMaxBatchBlobs);
      const Strings digests(request->digests().begin(), request->digests().end());
      RETURN_IF_ERROR(CheckWorkerAccess(call, *context, digests));
      ChunkSender sender(*stream);
      RETURN_IF_ERROR(GetBlobs(database_, digests, [&](const OpenBlob& blob) {
        return blob.read(
            [&](std::string_view piece) { return sender.Add(*blob.size_bytes, piece); });
      }));
      return sender.Flush();
    });
  }

  grpc::Status JoinBlobs(grpc::ServerContext* context, const v1::JoinBlobsRequest* request,
                         v1::JoinBlobsResponse* response) override {
    return ServeCall(site_, *context, "JoinBlobs", [&](const CallContext& call) {
      RETURN_IF_ERROR(CheckWorkerAccess(call, *context));
      const Strings parts(request->parts().begin(), request->parts().end());
      ASSIGN_OR_RETURN(*response->mutable_digest(), warpwatch::JoinBlobs(database_, parts));
      return absl::OkStatus();
    });
  }

 private:
  // A worker may use blobs only while it holds a task, and may download only that task's blobs.
  // Callers with other roles are not restricted.
  absl::Status CheckWorkerAccess(const CallContext& call, const grpc::ServerContext& context,
                                 const Strings& downloads = {}) {
    if (call.caller.role != v1::ROLE_WORKER) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Strings trees,
                     TreesOfAttempt(database_, HeaderOf(context, kAttemptHeader)));
    if (downloads.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool belongs_to_task, AreInTrees(database_, downloads, trees));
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
