#include "client/commands/format.h"

#include <fmt/ranges.h>

#include <map>

#include "lib/text/text.h"

namespace warpwatch {
namespace {

const std::map<Format, std::string> kFormatNames = {
    {Format::kText, "text"},   {Format::kJson, "json"}, {Format::kMarkdown, "markdown"},
    {Format::kJunit, "junit"}, {Format::kCsv, "csv"},   {Format::kHtml, "html"}};

}  // namespace

std::string ListFormats(const Formats& formats) {
  Strings names;
  for (const Format format : formats) names.push_back(kFormatNames.at(format));
  if (names.size() == 1) return names[0];
  return fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

absl::StatusOr<Format> ParseFormat(const std::string& name, const Formats& allowed) {
  for (const Format format : allowed) {
    if (kFormatNames.at(format) == name) return format;
  }
  return BadInput("--format must be {} for this command, not \"{}\"", ListFormats(allowed), name);
}

}  // namespace warpwatch
