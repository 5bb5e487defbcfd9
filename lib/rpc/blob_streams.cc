// The methods of Connection that stream blobs.
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include "lib/blobs/digest.h"
#include "lib/rpc/connection.h"
#include "warpwatch/v1/blob_service.grpc.pb.h"

namespace warpwatch {
namespace {

absl::Status CheckDownload(Hasher& hasher, const std::string& digest) {
  return hasher.Finish() == digest ? absl::OkStatus() : Failure("blob {} is damaged", digest);
}

// Splits the responses of a DownloadBlobs call into blobs.
class BatchStream {
 public:
  explicit BatchStream(grpc::ClientReader<v1::DownloadBlobsResponse>& stream) : stream_(stream) {}

  absl::Status VisitNextBlob(const std::string& digest, const BlobVisitor& visit) {
    RETURN_IF_ERROR(NextChunk());
    return visit({.digest = digest,
                  .size_bytes = chunk().blob_bytes(),
                  .read = [&](const ByteSink& sink) { return ReadBlob(digest, sink); }});
  }

  // Whether a read has failed because the call had ended.
  bool ended() const { return ended_; }

 private:
  const v1::BlobChunk& chunk() const { return response_.chunks(index_); }

  absl::Status NextChunk() {
    ++index_;
    while (index_ >= response_.chunks_size()) {
      index_ = 0;
      ended_ = !stream_.Read(&response_);
      if (ended_) return Failure("the farm sent fewer blobs than were requested");
    }
    return absl::OkStatus();
  }

  // Reads the blob that starts with the current chunk.
  absl::Status ReadBlob(const std::string& digest, const ByteSink& sink) {
    Hasher hasher;
    std::int64_t left = chunk().blob_bytes();
    while (true) {
      hasher.Add(chunk().data());
      RETURN_IF_ERROR(sink(chunk().data()));
      left -= std::ssize(chunk().data());
      if (left <= 0) return CheckDownload(hasher, digest);
      RETURN_IF_ERROR(NextChunk());
    }
  }

  grpc::ClientReader<v1::DownloadBlobsResponse>& stream_;
  v1::DownloadBlobsResponse response_;
  int index_ = 0;
  bool ended_ = false;
};

}  // namespace

absl::Status Connection::UploadBlob(const std::string& digest, const ByteSource& produce,
                                    const std::stop_token& stop) const {
  absl::Status produced;
  bool refused = false;
  const absl::Status sent = InContext(stop, kTransferTimeLimit, [&](grpc::ClientContext& context) {
    v1::UploadBlobResponse response;
    const auto stub = v1::BlobService::NewStub(channel_);
    const auto stream = stub->UploadBlob(&context, &response);
    v1::UploadBlobRequest request;
    request.set_digest(digest);
    stream->Write(request);
    request.clear_digest();
    produced = produce([&](std::string_view piece) {
      request.set_data(piece.data(), piece.size());
      refused = !stream->Write(request);
      return refused ? absl::AbortedError("") : absl::OkStatus();
    });
    stream->WritesDone();
    return stream->Finish();
  });
  // If the server closed the stream, its status gives the cause; the producer's error follows from
  // it.
  if (produced.ok() || refused) return sent;
  return produced;
}

absl::Status Connection::DownloadBlob(const std::string& digest, const ByteSink& sink,
                                      const std::stop_token& stop) const {
  absl::Status consumed;
  Hasher hasher;
  const absl::Status read = InContext(stop, kTransferTimeLimit, [&](grpc::ClientContext& context) {
    v1::DownloadBlobRequest request;
    request.set_digest(digest);
    const auto stub = v1::BlobService::NewStub(channel_);
    const auto stream = stub->DownloadBlob(&context, request);
    for (v1::DownloadBlobResponse response; consumed.ok() && stream->Read(&response);) {
      hasher.Add(response.data());
      consumed = sink(response.data());
    }
    if (!consumed.ok()) context.TryCancel();
    return stream->Finish();
  });
  RETURN_IF_ERROR(consumed);
  RETURN_IF_ERROR(read);
  return CheckDownload(hasher, digest);
}

absl::Status Connection::DownloadBatch(const Strings& digests, const BlobVisitor& visit,
                                       const std::stop_token& stop) const {
  absl::Status visited;
  bool ended_early = false;
  const absl::Status call = InContext(stop, kTransferTimeLimit, [&](grpc::ClientContext& context) {
    v1::DownloadBlobsRequest request;
    request.mutable_digests()->Add(digests.begin(), digests.end());
    const auto stub = v1::BlobService::NewStub(channel_);
    const auto stream = stub->DownloadBlobs(&context, request);
    BatchStream blobs(*stream);
    for (const std::string& digest : digests) {
      visited = blobs.VisitNextBlob(digest, visit);
      if (!visited.ok()) break;
    }
    ended_early = blobs.ended();
    if (!visited.ok() && !ended_early) context.TryCancel();
    return stream->Finish();
  });
  // If the server ended the call, its status gives the cause.
  if (ended_early) RETURN_IF_ERROR(call);
  RETURN_IF_ERROR(visited);
  return call;
}

absl::Status Connection::DownloadBlobs(const Strings& digests, const BlobVisitor& visit,
                                       const std::stop_token& stop) const {
  for (const Strings& batch : InBatches(digests)) {
    const absl::Status status = DownloadBatch(batch, visit, stop);
    if (status.ok()) continue;
    if (!absl::IsUnimplemented(status)) return status;
    // A server of release 0.1.0 sends one blob for each call.
    for (const std::string& digest : batch) {
      const auto read = [&](const ByteSink& sink) { return DownloadBlob(digest, sink, stop); };
      RETURN_IF_ERROR(visit({.digest = digest, .read = read}));
    }
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
