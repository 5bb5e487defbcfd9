#include "server/store/blobs.h"

#include <zstd.h>

#include <algorithm>
#include <vector>

#include "lib/blobs/digest.h"
#include "lib/blobs/tree_writer.h"
#include "lib/suite/limits.h"

namespace warpwatch {
namespace {

// A small blob fits in one chunk.
constexpr std::size_t kChunkBytes = kMaxSmallBlobBytes;
constexpr int kCompressionLevel = 1;

// Commits without waiting for the disk. This is safe because nothing refers to a blob until it is
// published, and that commit flushes all earlier ones.
absl::Status QueryWithoutFlush(Database& database, const std::string& sql,
                               const std::vector<Parameter>& parameters) {
  return database.Transact([&](Transaction& transaction) {
    transaction.Script("SET LOCAL synchronous_commit = off");
    transaction.Query(sql, parameters);
    return absl::OkStatus();
  });
}

absl::StatusOr<Parameter> CompressChunk(std::string_view bytes) {
  std::string compressed(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size = ZSTD_compress(compressed.data(), compressed.size(), bytes.data(),
                                         bytes.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) return Failure("cannot compress: {}", ZSTD_getErrorName(size));
  return Parameter::Bytes({compressed.data(), size});
}

absl::Status PutChunk(Database& database, std::int64_t blob, std::int64_t position,
                      std::string_view bytes) {
  ASSIGN_OR_RETURN(Parameter chunk, CompressChunk(bytes));
  return QueryWithoutFlush(database, "INSERT INTO blob_chunks VALUES ($1, $2, $3)",
                           {blob, position, std::move(chunk)});
}

absl::Status WrongDigestError(const std::string& digest) {
  return BadInput("the bytes sent do not have the digest {}", digest);
}

// Makes an uploaded blob visible by setting its digest, unless another upload of the same bytes
// finished first. The chunks are counted because a crash can lose unflushed commits.
absl::Status PublishBlob(Database& database, std::int64_t blob, const std::string& digest,
                         std::int64_t size, std::int64_t chunks) {
  return database.Transact([&](Transaction& transaction) {
    transaction.Query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", {digest});
    if (transaction.HasRows("SELECT FROM blobs WHERE digest = $1", {digest}))
      return absl::OkStatus();
    const bool published = transaction.HasRows(R"(
      UPDATE blobs SET digest = $2, size_bytes = $3
      WHERE id = $1 AND (SELECT count(*) FROM blob_chunks WHERE blob_id = $1) = $4
      RETURNING id)",
                                               {blob, digest, size, chunks});
    if (!published) return absl::UnavailableError("PostgreSQL restarted during the upload");
    return absl::OkStatus();
  });
}

// Inserts a blob that has no digest yet. The commit is flushed, so that PostgreSQL cannot give out
// the same id again after a crash.
absl::StatusOr<std::int64_t> InsertUnfinishedBlob(Database& database) {
  return database.With<std::int64_t>([](Transaction& transaction) {
    return transaction.QueryRow("INSERT INTO blobs DEFAULT VALUES RETURNING id").Integer("id");
  });
}

absl::Status CheckBlobBatch(const v1::UploadBlobsRequest& batch) {
  if (batch.blobs_size() > kMaxBatchBlobs)
    return BadInput("a batch is past the limit of {} blobs", kMaxBatchBlobs);
  std::int64_t bytes = 0;
  for (const v1::SmallBlob& blob : batch.blobs()) {
    bytes += std::ssize(blob.data());
    if (std::ssize(blob.data()) > kMaxSmallBlobBytes || bytes > kMaxBatchBytes) {
      return BadInput("a batch is past the limit of {} MiB for a blob, or of {} MiB for all",
                      kMaxSmallBlobBytes >> 20, kMaxBatchBytes >> 20);
    }
    if (Digest(blob.data()) != blob.digest()) return WrongDigestError(blob.digest());
  }
  return absl::OkStatus();
}

// $1, $2 and $3 are parallel arrays of digests, sizes and chunks. Inserting in the order of the
// digests keeps overlapping batches from deadlocking.
constexpr char kInsertSmallBlobs[] = R"(
    WITH sent AS (
      SELECT * FROM unnest($1::text[], $2::bigint[], $3::bytea[]) AS sent (digest, size_bytes, data)
    ), added AS (
      INSERT INTO blobs (digest, size_bytes) SELECT digest, size_bytes FROM sent ORDER BY digest
      ON CONFLICT (digest) DO NOTHING RETURNING id, digest
    )
    INSERT INTO blob_chunks (blob_id, position, data)
    SELECT DISTINCT ON (id) id, 0, data FROM added JOIN sent USING (digest) WHERE size_bytes > 0)";

// $1 and $2: the new blob's digest and size. $3: its parts' digests. A part that has been deleted
// in the meantime gives a null, which fails the statement.
constexpr char kInsertJoinedBlob[] = R"(
    WITH added AS (
      INSERT INTO blobs (digest, size_bytes, has_parts) VALUES ($1, $2, true)
      ON CONFLICT (digest) DO NOTHING RETURNING id
    )
    INSERT INTO blob_parts (whole_id, part_id, position)
    SELECT added.id, (SELECT id FROM blobs WHERE digest = part), position
    FROM added, unnest($3::text[]) WITH ORDINALITY AS parts (part, position))";

class DatabaseBlobStore : public BlobStore {
 public:
  explicit DatabaseBlobStore(Database& database) : database_(database) {}

  absl::StatusOr<Strings> FindMissing(const Strings& digests) override {
    return MissingBlobs(database_, digests);
  }
  absl::Status Put(const std::string& digest, const ByteSource& source) override {
    return PutBlob(database_, digest, source);
  }
  absl::Status PutBatch(const v1::UploadBlobsRequest& batch) override {
    return PutBlobs(database_, batch);
  }
  absl::Status Join(const Strings& parts) override { return JoinBlobs(database_, parts).status(); }

 private:
  Database& database_;
};

}  // namespace

absl::StatusOr<Strings> MissingBlobs(Database& database, const Strings& digests) {
  return database.With<Strings>([&](Transaction& transaction) {
    ForceIndexLookups(transaction);
    // The subquery has OFFSET 0, so that each digest is looked up and the index is not read whole.
    const Rows missing = transaction.Query(R"(
        WITH touched AS (
          UPDATE blobs SET used_at = farm_now()
          WHERE digest = ANY($1::text[]) AND used_at < farm_now() - interval '10 minutes')
        SELECT DISTINCT wanted FROM unnest($1::text[]) AS wanted
        WHERE NOT EXISTS (SELECT FROM blobs WHERE digest = wanted OFFSET 0))",
                                           {digests});
    return TextColumn(missing, "wanted");
  });
}

absl::Status PutBlob(Database& database, const std::string& digest, const ByteSource& produce) {
  ASSIGN_OR_RETURN(const std::int64_t blob, InsertUnfinishedBlob(database));
  Hasher hasher;
  std::int64_t size = 0;
  std::int64_t chunks = 0;
  absl::Status status = produce([&](std::string_view piece) {
    hasher.Add(piece);
    size += std::ssize(piece);
    if (size > kMaxTreeBytes)
      return BadInput("a file is past the limit of {} GiB", kMaxTreeBytes >> 30);
    for (std::size_t offset = 0; offset < piece.size(); offset += kChunkBytes) {
      RETURN_IF_ERROR(PutChunk(database, blob, chunks, piece.substr(offset, kChunkBytes)));
      ++chunks;
    }
    return absl::OkStatus();
  });
  if (status.ok() && hasher.Finish() != digest) status = WrongDigestError(digest);
  if (status.ok()) {
    status = PublishBlob(database, blob, digest, size, chunks);
    // PutBlobs takes no lock, and may have stored the same blob at the same moment.
    if (absl::IsInternal(status)) status = PublishBlob(database, blob, digest, size, chunks);
  }
  // Remove the upload if it failed, or if it duplicates a stored blob.
  QueryWithoutFlush(database, "DELETE FROM blobs WHERE id = $1 AND digest IS NULL", {blob})
      .IgnoreError();
  return status;
}

absl::Status PutBlobs(Database& database, const v1::UploadBlobsRequest& batch) {
  RETURN_IF_ERROR(CheckBlobBatch(batch));
  Strings digests, sizes, chunks;
  for (const v1::SmallBlob& blob : batch.blobs()) {
    digests.push_back(blob.digest());
    sizes.push_back(std::to_string(blob.data().size()));
    ASSIGN_OR_RETURN(Parameter chunk, CompressChunk(blob.data()));
    chunks.push_back(*std::move(chunk.text));
  }
  return database.Transact([&](Transaction& transaction) {
    ForceIndexLookups(transaction);
    transaction.Query(kInsertSmallBlobs, {digests, sizes, chunks});
    return absl::OkStatus();
  });
}

absl::StatusOr<std::string> JoinBlobs(Database& database, const Strings& parts) {
  if (parts.size() < 2 || std::ssize(parts) > kMaxTreeFiles)
    return BadInput("from 2 to {} parts can be joined", kMaxTreeFiles);
  Hasher hasher;
  std::int64_t size = 0;
  RETURN_IF_ERROR(GetBlobs(database, parts, [&](const OpenBlob& part) {
    size += *part.size_bytes;
    if (size > kMaxTreeListingBytes)
      return BadInput("the parts are past the limit of {} MiB", kMaxTreeListingBytes >> 20);
    return part.read([&](std::string_view piece) {
      hasher.Add(piece);
      return absl::OkStatus();
    });
  }));
  std::string digest = hasher.Finish();
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    ForceIndexLookups(transaction);
    if (transaction.HasRows("SELECT FROM blobs WHERE digest = ANY($1::text[]) AND has_parts",
                            {parts}))
      return BadInput("a joined blob cannot be a part of another");
    transaction.Query(kInsertJoinedBlob, {digest, size, parts});
    return absl::OkStatus();
  }));
  return digest;
}

absl::StatusOr<std::string> PutTree(Database& database, const v1::Tree& tree,
                                    const FileMap& files) {
  DatabaseBlobStore store(database);
  return WriteTree(store, tree, files);
}

}  // namespace warpwatch
