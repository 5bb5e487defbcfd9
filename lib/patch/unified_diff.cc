#include "lib/patch/unified_diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace warpwatch {
namespace {

// Each line keeps its ending.
std::vector<std::string_view> LinesWithEndings(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

// The lines from `first` up to `end` become `lines`.
struct LineChange {
  std::size_t first = 0;
  std::size_t end = 0;
  std::vector<std::string> lines;
};

LineChange ChangeOf(std::span<const std::string_view> lines, std::size_t first, std::size_t end,
                    std::string_view text, TextEdits edits) {
  const std::string_view old(lines[first].begin(), lines[end - 1].end());
  for (TextEdit& edit : edits) edit.offset -= old.data() - text.data();
  const std::string edited = ApplyEdits(old, std::move(edits));
  const std::vector<std::string_view> all = LinesWithEndings(edited);
  std::span<const std::string_view> changed = all;
  for (; first < end && !changed.empty() && lines[first] == changed.front(); ++first)
    changed = changed.subspan(1);
  for (; first < end && !changed.empty() && lines[end - 1] == changed.back(); --end)
    changed = changed.first(changed.size() - 1);
  return {first, end, {changed.begin(), changed.end()}};
}

// Edits that share a line become one change.
std::vector<LineChange> ChangesOf(std::span<const std::string_view> lines, std::string_view text,
                                  TextEdits edits) {
  std::ranges::stable_sort(edits, {}, &TextEdit::offset);
  const auto line_at = [&](std::size_t offset) {
    const auto breaks = static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n'));
    return std::min(breaks, lines.size() - 1);
  };
  std::vector<LineChange> changes;
  for (auto edit = edits.begin(); edit != edits.end();) {
    const auto first_edit = edit;
    const std::size_t first = line_at(edit->offset);
    std::size_t end = first + 1;
    for (; edit != edits.end() && line_at(edit->offset) < end; ++edit)
      end = line_at(edit->offset + edit->length) + 1;
    changes.push_back(ChangeOf(lines, first, end, text, {first_edit, edit}));
  }
  return changes;
}

void AddDiffLine(char sign, std::string_view line, std::string& hunk) {
  hunk += sign;
  hunk += line;
  if (!line.ends_with('\n')) hunk += "\n\\ No newline at end of file\n";
}

}  // namespace

std::string ApplyEdits(std::string_view text, TextEdits edits) {
  std::ranges::stable_sort(edits, {}, &TextEdit::offset);
  std::string edited;
  std::size_t done = 0;
  for (const TextEdit& edit : edits) {
    edited.append(text.substr(done, edit.offset - done)).append(edit.replacement);
    done = edit.offset + edit.length;
  }
  return edited.append(text.substr(done));
}

std::string UnifiedDiff(const std::string& path, std::string_view text, TextEdits edits,
                        std::size_t context) {
  const std::vector<std::string_view> lines = LinesWithEndings(text);
  const std::vector<LineChange> changes = ChangesOf(lines, text, std::move(edits));
  // Only a tab shows where a name with spaces ends.
  const char* after_name = path.find(' ') == std::string::npos ? "" : "\t";
  std::string diff = fmt::format("--- a/{0}{1}\n+++ b/{0}{1}\n", path, after_name);
  std::size_t added = 0;
  std::size_t removed = 0;
  for (auto change = changes.begin(); change != changes.end();) {
    const std::size_t first = change->first - std::min(change->first, context);
    const std::size_t new_first = first + added - removed;
    std::size_t next = first;
    std::string hunk;
    for (; change != changes.end() && change->first <= next + 2 * context; ++change) {
      for (; next < change->first; ++next) AddDiffLine(' ', lines[next], hunk);
      for (; next < change->end; ++next) AddDiffLine('-', lines[next], hunk);
      for (const std::string& line : change->lines) AddDiffLine('+', line, hunk);
      added += change->lines.size();
      removed += change->end - change->first;
    }
    const std::size_t end = std::min(next + context, lines.size());
    for (; next < end; ++next) AddDiffLine(' ', lines[next], hunk);
    diff += fmt::format("@@ -{},{} +{},{} @@\n{}", first + 1, end - first, new_first + 1,
                        end + added - removed - new_first, hunk);
  }
  return diff;
}

}  // namespace warpwatch
