#include "server/store/blobs.h"

#include <zstd.h>

#include <algorithm>
#include <vector>

#include "lib/blobs/digest.h"
#include "lib/blobs/tree.h"
#include "lib/suite/limits.h"

namespace warpwatch {
namespace {

constexpr std::size_t kChunkBytes = 1 << 20;
constexpr int kCompressionLevel = 1;
// The limit on a tree's serialized list of files, not on the files themselves.
constexpr std::size_t kMaxTreeListingBytes = 256 << 20;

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

absl::Status PutChunk(Database& database, std::int64_t blob, std::int64_t position,
                      std::string_view bytes) {
  std::string compressed(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size = ZSTD_compress(compressed.data(), compressed.size(), bytes.data(),
                                         bytes.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) return Failure("cannot compress: {}", ZSTD_getErrorName(size));
  return QueryWithoutFlush(database, "INSERT INTO blob_chunks VALUES ($1, $2, $3)",
                           {blob, position, Parameter::Bytes({compressed.data(), size})});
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

struct StoredBlob {
  std::int64_t id = 0;
  std::int64_t size_bytes = 0;
};

absl::StatusOr<StoredBlob> FindBlob(Database& database, const std::string& digest) {
  return database.With<StoredBlob>([&](Transaction& transaction) -> absl::StatusOr<StoredBlob> {
    const Rows found =
        transaction.Query("SELECT id, size_bytes FROM blobs WHERE digest = $1", {digest});
    if (found.empty()) return Error(absl::StatusCode::kNotFound, "there is no blob {}", digest);
    return StoredBlob{.id = found[0].Integer("id"), .size_bytes = found[0].Integer("size_bytes")};
  });
}

// Returns an empty string if the chunk is missing.
absl::StatusOr<std::string> LoadCompressedChunk(Database& database, std::int64_t blob,
                                                std::int64_t position) {
  return database.With<std::string>([&](Transaction& transaction) {
    const Rows chunk = transaction.Query(
        "SELECT data FROM blob_chunks WHERE blob_id = $1 AND position = $2", {blob, position});
    return chunk.empty() ? std::string() : chunk[0].Bytes("data");
  });
}

// Inserts a blob that has no digest yet. The commit is flushed, so that PostgreSQL cannot give out
// the same id again after a crash.
absl::StatusOr<std::int64_t> InsertUnfinishedBlob(Database& database) {
  return database.With<std::int64_t>([](Transaction& transaction) {
    return transaction.QueryRow("INSERT INTO blobs DEFAULT VALUES RETURNING id").Integer("id");
  });
}

absl::StatusOr<bool> IsAdopted(Database& database, const std::string& tree) {
  return database.With<bool>([&](Transaction& transaction) {
    return transaction.HasRows("SELECT FROM tree_files WHERE tree = $1 LIMIT 1", {tree});
  });
}

}  // namespace

absl::StatusOr<Strings> MissingBlobs(Database& database, const Strings& digests) {
  return database.With<Strings>([&](Transaction& transaction) {
    const Rows missing = transaction.Query(R"(
        WITH touched AS (
          UPDATE blobs SET used_at = farm_now()
          WHERE digest = ANY($1::text[]) AND used_at < farm_now() - interval '1 hour')
        SELECT DISTINCT wanted FROM unnest($1::text[]) AS wanted
        WHERE NOT EXISTS (SELECT FROM blobs WHERE digest = wanted))",
                                           {digests});
    return TextColumn(missing, "wanted");
  });
}

absl::Status PutBlob(Database& database, const std::string& digest,
                     const std::function<absl::Status(const ByteSink&)>& produce) {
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
  if (status.ok() && hasher.Finish() != digest) {
    status = BadInput("the bytes sent do not have the digest {}", digest);
  }
  if (status.ok()) status = PublishBlob(database, blob, digest, size, chunks);
  // Remove the upload if it failed, or if it duplicates a stored blob.
  QueryWithoutFlush(database, "DELETE FROM blobs WHERE id = $1 AND digest IS NULL", {blob})
      .IgnoreError();
  return status;
}

absl::Status GetBlob(Database& database, const std::string& digest, const ByteSink& sink) {
  ASSIGN_OR_RETURN(const StoredBlob blob, FindBlob(database, digest));
  std::string bytes(std::min<std::size_t>(blob.size_bytes, kChunkBytes), '\0');
  std::int64_t left = blob.size_bytes;
  for (std::int64_t position = 0; left > 0; ++position) {
    ASSIGN_OR_RETURN(const std::string compressed,
                     LoadCompressedChunk(database, blob.id, position));
    const std::size_t size =
        ZSTD_decompress(bytes.data(), bytes.size(), compressed.data(), compressed.size());
    if (size == 0 || ZSTD_isError(size) != 0) return Failure("blob {} is damaged", digest);
    RETURN_IF_ERROR(sink({bytes.data(), size}));
    left -= static_cast<std::int64_t>(size);
  }
  return absl::OkStatus();
}

absl::Status AdoptTree(Database& database, const std::string& digest) {
  ASSIGN_OR_RETURN(const bool adopted, IsAdopted(database, digest));
  if (adopted) return absl::OkStatus();
  const auto not_uploaded_error = [](const std::string& missing) {
    return Error(absl::StatusCode::kFailedPrecondition, "blob \"{}\" is not uploaded", missing);
  };
  std::string bytes;
  const absl::Status read = GetBlob(database, digest, [&](std::string_view piece) {
    bytes += piece;
    if (bytes.size() > kMaxTreeListingBytes) return BadInput("the tree is too large");
    return absl::OkStatus();
  });
  if (absl::IsNotFound(read)) return not_uploaded_error(digest);
  RETURN_IF_ERROR(read);
  ASSIGN_OR_RETURN(const v1::Tree tree, ParseTree(bytes));
  if (tree.files_size() > kMaxTreeFiles)
    return BadInput("{} files are past the limit of {}", tree.files_size(), kMaxTreeFiles);
  Strings files;
  for (const v1::TreeFile& file : tree.files()) files.push_back(file.digest());
  ASSIGN_OR_RETURN(const Strings missing, MissingBlobs(database, files));
  if (!missing.empty()) return not_uploaded_error(missing.front());
  return database.Query(
      "INSERT INTO tree_files SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING",
      {digest, files});
}

absl::StatusOr<std::int64_t> TreeBytes(Database& database, const std::string& digest) {
  return database.With<std::int64_t>([&](Transaction& transaction) {
    const Row total = transaction.QueryRow(R"(
        SELECT sum(size_bytes) AS bytes FROM tree_files JOIN blobs ON digest = file WHERE tree = $1)",
                                           {digest});
    return total.Integer("bytes");
  });
}

absl::StatusOr<bool> IsInTrees(Database& database, const std::string& digest,
                               const Strings& trees) {
  if (std::ranges::count(trees, digest) > 0) return true;
  return database.With<bool>([&](Transaction& transaction) {
    return transaction.HasRows(
        "SELECT FROM tree_files WHERE tree = ANY($2::text[]) AND file = $1 LIMIT 1",
        {digest, trees});
  });
}

}  // namespace warpwatch
