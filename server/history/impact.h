// Compares stored results, without running anything.
#pragma once

#include "lib/history/result_table.h"
#include "server/history/pairing.h"
#include "server/store/database.h"

namespace warpwatch {

// Reads single entries' results, each only once.
class EntryResults {
 public:
  explicit EntryResults(Transaction& transaction) : transaction_(transaction) {}

  const ResultTable& Of(const v1::Entry& entry);

  // The kernels that an import lacks, although the imports just before it have them.
  Strings MissingFrom(const v1::Entry& entry);

 private:
  Transaction& transaction_;
  std::map<std::int64_t, ResultTable> tables_;
};

// The comparisons are in the order of the pairs. The notes name the entries that have no pair.
v1::CompareHistoryResponse ComparePairs(const Pairing& pairing, EntryResults& results);

absl::StatusOr<v1::CompareHistoryResponse> CompareHistory(Database& database,
                                                          const v1::CompareHistoryRequest& request);

}  // namespace warpwatch
