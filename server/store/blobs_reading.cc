#include <zstd.h>

#include <map>
#include <span>
#include <vector>

#include "server/store/blobs.h"

namespace warpwatch {
namespace {

struct StoredBlob {
  std::string digest;
  std::int64_t id = 0;
  std::int64_t size_bytes = 0;
  bool has_parts = false;
};
using StoredBlobs = std::vector<StoredBlob>;

// These two queries give the columns that LoadBlobRows reads. In the first, the id of a blob that
// is not stored is null.
constexpr char kSelectBlobsByDigest[] = R"(
    SELECT wanted AS digest, id, size_bytes, has_parts
    FROM unnest($1::text[]) WITH ORDINALITY AS request (wanted, position)
    LEFT JOIN LATERAL (SELECT * FROM blobs WHERE digest = wanted OFFSET 0) AS stored ON true
    ORDER BY position)";
constexpr char kSelectPartsOfBlob[] = R"(
    SELECT digest, id, size_bytes, has_parts FROM blob_parts JOIN blobs ON id = part_id
    WHERE whole_id = $1 ORDER BY position)";

absl::StatusOr<StoredBlobs> LoadBlobRows(Database& database, const char* sql,
                                         const Parameter& parameter) {
  return database.With<StoredBlobs>([&](Transaction& transaction) -> absl::StatusOr<StoredBlobs> {
    StoredBlobs blobs;
    for (const Row& row : transaction.Query(sql, {parameter})) {
      if (row.IsNull("id"))
        return Error(absl::StatusCode::kNotFound, "there is no blob {}", row.Text("digest"));
      blobs.push_back({.digest = row.Text("digest"),
                       .id = row.Integer("id"),
                       .size_bytes = row.Integer("size_bytes"),
                       .has_parts = row.Boolean("has_parts")});
    }
    return blobs;
  });
}

absl::Status DamagedBlobError(const StoredBlob& blob) {
  return Failure("blob {} is damaged", blob.digest);
}

// `frames` holds the Zstandard frames of one or more chunks, which have at most 1 MiB together.
absl::StatusOr<std::string> DecompressChunks(const StoredBlob& blob, const std::string& frames) {
  std::string bytes(std::min(blob.size_bytes, kMaxSmallBlobBytes), '\0');
  // A context takes longer to create than a small blob takes to decompress.
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  const std::size_t size =
      ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(), frames.data(), frames.size());
  if (ZSTD_isError(size) != 0) return DamagedBlobError(blob);
  bytes.resize(size);
  return bytes;
}

// Loads the chunks one at a time.
absl::Status ReadLargeBlob(Database& database, const StoredBlob& blob, const ByteSink& sink) {
  std::int64_t left = blob.size_bytes;
  for (std::int64_t position = 0; left > 0; ++position) {
    std::string frame;
    RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
      const Rows chunk = transaction.Query(
          "SELECT data FROM blob_chunks WHERE blob_id = $1 AND position = $2", {blob.id, position});
      frame = chunk.empty() ? std::string() : chunk[0].Bytes("data");
      return absl::OkStatus();
    }));
    ASSIGN_OR_RETURN(const std::string bytes, DecompressChunks(blob, frame));
    if (bytes.empty()) return DamagedBlobError(blob);
    RETURN_IF_ERROR(sink(bytes));
    left -= std::ssize(bytes);
  }
  return absl::OkStatus();
}

// Loads the chunks of all the blobs with one query.
absl::Status VisitSmallBlobs(Database& database, std::span<const StoredBlob> blobs,
                             const BlobVisitor& visit) {
  Strings ids;
  for (const StoredBlob& blob : blobs) ids.push_back(std::to_string(blob.id));
  std::map<std::int64_t, std::string> frames_by_id;
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    frames_by_id.clear();
    const Rows chunks = transaction.Query(R"(
        SELECT blob_id, data FROM blob_chunks WHERE blob_id = ANY($1::bigint[])
        ORDER BY blob_id, position)",
                                          {ids});
    for (const Row& chunk : chunks) frames_by_id[chunk.Integer("blob_id")] += chunk.Bytes("data");
    return absl::OkStatus();
  }));
  for (const StoredBlob& blob : blobs) {
    const auto read = [&](const ByteSink& sink) {
      ASSIGN_OR_RETURN(const std::string bytes, DecompressChunks(blob, frames_by_id[blob.id]));
      return std::ssize(bytes) == blob.size_bytes ? sink(bytes) : DamagedBlobError(blob);
    };
    RETURN_IF_ERROR(visit({blob.digest, blob.size_bytes, read}));
  }
  return absl::OkStatus();
}

// Returns how many of the first blobs are small and fit in one batch.
std::size_t CountSmallBlobs(std::span<const StoredBlob> blobs) {
  std::size_t count = 0;
  std::int64_t bytes = 0;
  for (const StoredBlob& blob : blobs) {
    bytes += blob.size_bytes;
    if (blob.has_parts || blob.size_bytes > kMaxSmallBlobBytes || bytes > kMaxBatchBytes) break;
    ++count;
  }
  return count;
}

absl::Status VisitStoredBlobs(Database& database, std::span<const StoredBlob> blobs,
                              const BlobVisitor& visit);

absl::Status ReadJoinedBlob(Database& database, const StoredBlob& blob, const ByteSink& sink) {
  ASSIGN_OR_RETURN(const StoredBlobs parts, LoadBlobRows(database, kSelectPartsOfBlob, blob.id));
  if (parts.empty()) return DamagedBlobError(blob);
  return VisitStoredBlobs(database, parts, [&](const OpenBlob& part) { return part.read(sink); });
}

absl::Status VisitStoredBlobs(Database& database, std::span<const StoredBlob> blobs,
                              const BlobVisitor& visit) {
  while (!blobs.empty()) {
    if (const std::size_t count = CountSmallBlobs(blobs); count > 0) {
      RETURN_IF_ERROR(VisitSmallBlobs(database, blobs.first(count), visit));
      blobs = blobs.subspan(count);
      continue;
    }
    const StoredBlob& blob = blobs.front();
    const auto read = [&](const ByteSink& sink) {
      if (blob.has_parts) return ReadJoinedBlob(database, blob, sink);
      return ReadLargeBlob(database, blob, sink);
    };
    RETURN_IF_ERROR(visit({blob.digest, blob.size_bytes, read}));
    blobs = blobs.subspan(1);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status GetBlobs(Database& database, const Strings& digests, const BlobVisitor& visit) {
  for (const Strings& batch : InBatches(digests)) {
    ASSIGN_OR_RETURN(const StoredBlobs blobs, LoadBlobRows(database, kSelectBlobsByDigest, batch));
    RETURN_IF_ERROR(VisitStoredBlobs(database, blobs, visit));
  }
  return absl::OkStatus();
}

absl::Status GetBlob(Database& database, const std::string& digest, const ByteSink& sink) {
  return GetBlobs(database, {digest}, [&](const OpenBlob& blob) { return blob.read(sink); });
}

}  // namespace warpwatch
