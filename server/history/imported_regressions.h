// Brings a suite's imported regressions up to date after an import, and announces what is news.
#pragma once

#include <set>

#include "server/store/database.h"

namespace warpwatch {

struct ImportChange {
  // The tracks whose history may have changed, and the entries that gained or lost a file.
  std::set<std::int64_t> tracks;
  std::set<std::int64_t> entries;
  bool is_removal = false;
};

// Also deletes the entries that have no file left. The caller must have locked the suite.
absl::Status UpdateImportedRegressions(Transaction& transaction, const ImportChange& change,
                                       absl::Time now, const std::string& web_url);

}  // namespace warpwatch
