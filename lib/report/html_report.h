// Comparisons as markup, for the server's pages and for a file that stands alone.
#pragma once

#include <functional>

#include "lib/html/html.h"
#include "lib/status/status.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// A word in a tone: "bad", "warn", "good" or "plain".
Html Badge(const std::string& words, const char* tone);
Html VerdictBadge(v1::Verdict verdict);

// Short, with the whole name as its title. An empty address gives no link.
Html KernelLink(const std::string& name, const std::string& address);

Html ListOf(const std::vector<std::string>& items);
Html FindingsHtml(const google::protobuf::RepeatedPtrField<v1::Finding>& findings);

// Side by side, with long stretches that are equal left out.
Html CodeDiffHtml(const v1::CodeDiff& diff);

using RowAddress = std::function<std::string(const v1::Comparison&, const v1::KernelComparison&)>;

// A section for each. Rows beyond `most_rows` of one are only counted, unless they are notable.
Html ComparisonsHtml(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons,
                     const RowAddress& address, int most_rows);

// A whole document that loads nothing.
absl::StatusOr<std::string> ToHtml(const v1::GetReportResponse& report);

}  // namespace warpwatch
