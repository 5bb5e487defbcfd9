// Reads series from the history, with their steady levels and what changed between their points.
#pragma once

#include "lib/variants/axes.h"
#include "server/store/series.h"

namespace warpwatch {

absl::StatusOr<v1::GetHistoryResponse> GetHistory(Database& database,
                                                  const v1::GetHistoryRequest& request);

// NOT_FOUND if there is no history at all, or if `suite` is given and has none.
absl::Status CheckSuite(Transaction& transaction, const std::string& suite);

// The axes besides the toolkit and the flags, such as the host compiler, along which the lanes of
// one night among these entries differ.
std::vector<const Axis*> FurtherSweptAxes(const std::vector<v1::Entry>& entries);

// Maps each arch of the entries to the arch under which it is compared. Archs that differ only in
// their suffix, as sm_90 and sm_90a do, all map to the newest, unless a suite has both at one time.
std::map<std::string, std::string> ComparedArchs(const std::vector<v1::Entry>& entries);

// The entry's versions along those axes, each after a space: " gcc 12.2.0".
std::string LabelAlong(const std::vector<const Axis*>& axes, const v1::Entry& entry);

}  // namespace warpwatch
