// Renders comparisons as HTML, for the server's pages and for a standalone file.
#pragma once

#include <functional>
#include <limits>

#include "lib/html/html.h"
#include "lib/report/kernel_labels.h"
#include "lib/report/table.h"
#include "lib/status/status.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// "bad", "warn", "good" or "plain".
const char* CssClassOf(Colour colour);

// A coloured label. Empty words give no badge.
Html Badge(const std::string& words, Colour colour);
Html VerdictBadge(v1::Verdict verdict);

// The kernel's label, with the full name as a tooltip. An empty address gives no link.
Html KernelLink(const std::string& name, const std::string& address,
                const KernelLabels& labels = {});

// warpwatch's own sentences, in which backticks enclose a command.
Html Prose(const std::string& text);

Html ListOf(const std::vector<std::string>& items);
Html FindingsHtml(const google::protobuf::RepeatedPtrField<v1::Finding>& findings);

// Shows the two listings side by side, and leaves out long runs of equal lines.
Html CodeDiffHtml(const v1::CodeDiff& diff);

// Returns the URL of a row's own page, or "" if it has none.
using RowAddress = std::function<std::string(const v1::Comparison&, const v1::KernelComparison&)>;

inline constexpr int kAllRows = std::numeric_limits<int>::max();

// A section for each comparison. After a section's first `max_rows` rows, only notable rows are
// listed, and the others are counted. With kAllRows, every section also starts out expanded.
Html ComparisonsHtml(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons,
                     const RowAddress& address, int max_rows);

// A complete document that loads no other file.
absl::StatusOr<std::string> ToHtml(const v1::GetReportResponse& report);

}  // namespace warpwatch
