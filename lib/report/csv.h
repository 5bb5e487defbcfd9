// Writes RFC 4180 CSV. Text that a spreadsheet would evaluate as a formula is escaped, and
// control characters become spaces.
#pragma once

#include <optional>

#include "lib/text/text.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {

class Csv {
 public:
  explicit Csv(const Strings& headings);

  // Text and Number each append one cell to the current row. An unknown number gives an empty cell.
  Csv& Text(std::string_view text);
  Csv& Number(double number, bool known = true);
  void EndRow();

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// These have one row per kernel, per point of a series, and per kernel of a regression,
// respectively.
std::string ToCsv(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons);
std::string ToCsv(const v1::GetHistoryResponse& history);
std::string ToCsv(const v1::ListRegressionsResponse& list);

}  // namespace warpwatch
