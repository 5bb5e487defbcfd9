#include "lib/compare/line_growth.h"

namespace warpwatch {
namespace {

const char* InstructionsOf(FindingKind kind) {
  return kind == FindingKind::kFp64Line ? "FP64" : "local memory";
}

}  // namespace

v1::Finding LineFinding(FindingKind kind, const v1::LineGrowth& line) {
  std::string text =
      fmt::format("{} at {}, {} → {} instructions", InstructionsOf(kind), line.place(),
                  line.base_instructions(), line.candidate_instructions());
  if (!line.source().empty()) text += ": " + line.source();
  v1::Finding finding = MakeFinding(kind, text);
  *finding.mutable_line() = line;
  return finding;
}

v1::Finding WithoutSource(const v1::Finding& finding) {
  const std::optional<FindingKind> kind = KindOf(finding);
  if (kind != FindingKind::kFp64Line && kind != FindingKind::kLocalLine) return finding;
  // A server of release 0.1.0 sends only the text, which quotes the line.
  if (!finding.has_line())
    return MakeFinding(
        *kind, fmt::format("more {} instructions at one source line", InstructionsOf(*kind)));
  v1::LineGrowth line = finding.line();
  line.clear_source();
  return LineFinding(*kind, line);
}

}  // namespace warpwatch
