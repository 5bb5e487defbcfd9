#include "lib/codegen/warnings.h"

#include <re2/re2.h>

#include <set>

namespace warpwatch {
namespace {

constexpr int kMaxWarnings = 1000;
constexpr std::size_t kMaxWarningBytes = 400;

// What is equal in two lines that give the same warning; empty if the line gives none.
std::string WarningKey(const std::string& line) {
  // It captures the message of "k.cu(3): warning #177-D: …", "k.cu:3:5: warning: …" and
  // "nvcc warning : …".
  static const LazyRE2 kWarning = {
      R"((?:: |nvcc |ptxas |nvlink |; )warning *(?:#[\w-]+)? *: +(.+))"};
  static const LazyRE2 kAboutFigures = {"Registers are spilled|Local memory used|Stack size for"};
  // A toolkit's version and hashes are in its paths and names.
  static const LazyRE2 kVarying = {R"(\S*/\S*|\w*\d\w*|[^\w]+)"};
  std::string message;
  if (!RE2::PartialMatch(line, *kWarning, &message) || RE2::PartialMatch(message, *kAboutFigures))
    return "";
  RE2::GlobalReplace(&message, *kVarying, "");
  return message;
}

std::set<std::string> WarningKeys(const v1::Warnings& warnings) {
  std::set<std::string> keys;
  for (const std::string& line : warnings.lines()) keys.insert(WarningKey(line));
  return keys;
}

}  // namespace

void AddWarnings(std::string_view log, v1::Warnings& warnings) {
  // A terminal's colours, and the folders of an absolute path.
  static const LazyRE2 kClutter = {R"(\x1b\[[\d;]*[mK]|^/\S*/)"};
  std::size_t at = log.find("warning");
  if (at == std::string_view::npos) return;
  std::set<std::string> keys = WarningKeys(warnings);
  while (at != std::string_view::npos && warnings.lines_size() < kMaxWarnings) {
    const std::size_t start = log.rfind('\n', at) + 1;
    const std::size_t end = std::min(log.find('\n', at), log.size());
    std::string line = ValidText(Trim(log.substr(start, end - start)));
    RE2::GlobalReplace(&line, *kClutter, "");
    line = ValidText(line.substr(0, kMaxWarningBytes));
    const std::string key = WarningKey(line);
    if (!key.empty() && keys.insert(key).second) warnings.add_lines(line);
    at = log.find("warning", end);
  }
}

Strings NewWarnings(const v1::Warnings& base, const v1::Warnings& candidate) {
  // A full list may lack some of the base's.
  if (base.lines_size() == kMaxWarnings) return {};
  const std::set<std::string> known = WarningKeys(base);
  Strings added;
  for (const std::string& line : candidate.lines()) {
    if (!known.contains(WarningKey(line))) added.push_back(line);
  }
  return added;
}

}  // namespace warpwatch
