// Applies edits to a file's text, and writes them as a unified diff.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpwatch {

struct TextEdit {
  std::size_t offset = 0;
  std::size_t length = 0;
  std::string replacement;
};

// The edits must not overlap.
using TextEdits = std::vector<TextEdit>;

std::string ApplyEdits(std::string_view text, TextEdits edits);

// The diff has no "diff --git" line, so `git apply` takes its paths as relative to the current
// folder, and not to the repository's root. `context` is the number of lines around each change.
std::string UnifiedDiff(const std::string& path, std::string_view text, TextEdits edits,
                        std::size_t context);

}  // namespace warpwatch
