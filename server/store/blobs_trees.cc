// The rows of tree_files belong to a tree's parts. A tree that was not joined is its own only part.
#include <set>

#include "lib/suite/limits.h"
#include "server/store/blobs.h"

namespace warpwatch {
namespace {

// Selects the digests of the parts of the trees in the array $1.
constexpr char kSelectTreeParts[] = R"(
    SELECT coalesce((SELECT digest FROM blobs WHERE id = part_id), whole.digest) AS part
    FROM blobs AS whole LEFT JOIN blob_parts ON whole_id = whole.id
    WHERE whole.digest = ANY($1::text[]))";

absl::Status NotUploadedError(const std::string& digest) {
  return Error(absl::StatusCode::kFailedPrecondition, "blob \"{}\" is not uploaded", digest);
}

class TreeAdoption {
 public:
  explicit TreeAdoption(Database& database) : database_(database) {}

  absl::Status Run(const std::string& tree) {
    RETURN_IF_ERROR(FindParts(tree));
    if (parts_.empty()) return NotUploadedError(tree);
    RETURN_IF_ERROR(
        GetBlobs(database_, parts_, [&](const OpenBlob& part) { return ReadPart(part); }));
    return InsertRows();
  }

 private:
  absl::Status FindParts(const std::string& tree) {
    const std::string sql = fmt::format(R"(
        SELECT part, EXISTS (SELECT FROM tree_files WHERE tree = part OFFSET 0) AS adopted
        FROM ({} OFFSET 0) AS parts)",
                                        kSelectTreeParts);
    return database_.Transact([&](Transaction& transaction) {
      ForceIndexLookups(transaction);
      const Rows rows = transaction.Query(sql, {Strings{tree}});
      parts_ = TextColumn(rows, "part");
      for (const Row& row : rows) {
        if (row.Boolean("adopted")) adopted_parts_.insert(row.Text("part"));
      }
      return absl::OkStatus();
    });
  }

  // A part that is already adopted is read too, because its files count towards the limit.
  absl::Status ReadPart(const OpenBlob& part) {
    if (*part.size_bytes > kMaxTreeListingBytes) return BadInput("the tree is too large");
    const bool adopted = adopted_parts_.contains(part.digest);
    RETURN_IF_ERROR(ScanTree(part.read, [&](const v1::TreeFile& file) {
      if (++file_count_ > kMaxTreeFiles)
        return BadInput("the tree is past the limit of {} files", kMaxTreeFiles);
      if (adopted) return absl::OkStatus();
      row_parts_.push_back(part.digest);
      row_files_.push_back(file.digest());
      return absl::OkStatus();
    }));
    // One row marks a part as adopted, so all the rows of a part must be inserted together.
    return std::ssize(row_files_) < kMaxBatchBlobs ? absl::OkStatus() : InsertRows();
  }

  absl::Status InsertRows() {
    const Strings parts = std::exchange(row_parts_, {});
    const Strings files = std::exchange(row_files_, {});
    if (files.empty()) return absl::OkStatus();
    for (const Strings& batch : InBatches(files)) {
      ASSIGN_OR_RETURN(const Strings missing, MissingBlobs(database_, batch));
      if (!missing.empty()) return NotUploadedError(missing.front());
    }
    return database_.Transact([&](Transaction& transaction) {
      ForceIndexLookups(transaction);
      // The order keeps the adoptions of overlapping trees from deadlocking.
      transaction.Query(R"(
          INSERT INTO tree_files (tree, file) SELECT * FROM unnest($1::text[], $2::text[]) AS added (part, file)
          ORDER BY part, file ON CONFLICT DO NOTHING)",
                        {parts, files});
      return absl::OkStatus();
    });
  }

  Database& database_;
  Strings parts_;
  std::set<std::string> adopted_parts_;
  std::int64_t file_count_ = 0;
  // These parallel arrays hold the rows that have not been inserted yet.
  Strings row_parts_;
  Strings row_files_;
};

}  // namespace

absl::Status AdoptTree(Database& database, const std::string& digest) {
  return TreeAdoption(database).Run(digest);
}

absl::StatusOr<std::int64_t> TreeBytes(Database& database, const std::string& digest) {
  const std::string sql = fmt::format(R"(
      SELECT sum((SELECT size_bytes FROM blobs WHERE digest = file)) AS bytes
      FROM (SELECT DISTINCT file FROM tree_files WHERE tree = ANY(ARRAY({}))) AS files)",
                                      kSelectTreeParts);
  return database.With<std::int64_t>([&](Transaction& transaction) {
    ForceIndexLookups(transaction);
    return transaction.QueryRow(sql, {Strings{digest}}).Integer("bytes");
  });
}

absl::StatusOr<std::vector<SizedFile>> SizesOfFiles(Database& database, const std::string& digest) {
  std::vector<SizedFile> files;
  Strings digests;
  const auto listing = [&](const ByteSink& sink) { return GetBlob(database, digest, sink); };
  RETURN_IF_ERROR(ScanTree(listing, [&](const v1::TreeFile& file) {
    files.push_back({.path = file.path()});
    digests.push_back(file.digest());
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    const Rows sizes = transaction.Query(R"(
        SELECT (SELECT size_bytes FROM blobs WHERE digest = file) AS bytes
        FROM unnest($1::text[]) WITH ORDINALITY AS files (file, position) ORDER BY position)",
                                         {digests});
    for (std::size_t i = 0; i < files.size(); ++i) files[i].bytes = sizes[i].Integer("bytes");
    return absl::OkStatus();
  }));
  return files;
}

absl::StatusOr<bool> AreInTrees(Database& database, const Strings& digests, const Strings& trees) {
  // IS TRUE makes PostgreSQL hash the parts once, instead of joining them again for each digest.
  const std::string sql = fmt::format(R"(
      SELECT FROM unnest($2::text[]) AS wanted WHERE wanted <> ALL($1::text[])
        AND NOT EXISTS (SELECT FROM tree_files WHERE file = wanted AND (tree IN ({})) IS TRUE OFFSET 0)
      LIMIT 1)",
                                      kSelectTreeParts);
  return database.With<bool>([&](Transaction& transaction) {
    ForceIndexLookups(transaction);
    return !transaction.HasRows(sql, {trees, digests});
  });
}

}  // namespace warpwatch
