#include "lib/patch/source_patch.h"

#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <functional>
#include <set>

#include "lib/patch/declarations.h"
#include "lib/patch/setting.h"
#include "lib/patch/unified_diff.h"
#include "lib/text/text.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

constexpr char kSpillStatement[] = R"(asm volatile(".pragma \"enable_smem_spilling\";");)";
// ptxas refuses that statement in these modes.
constexpr char kSpillCondition[] =
    " && \\\n    !defined(__CUDACC_DEBUG__) && !defined(__CUDACC_RDC__) && "
    "!defined(__CUDACC_EWP__)";
constexpr std::size_t kCommentColumns = 80;

// The directive that limits a setting to the arch that was measured. `relation` compares the
// compiler's version with the one that was.
std::string GuardOf(const v1::BuildSpec& spec, const char* relation) {
  int arch = 0;
  RE2::PartialMatch(spec.arch(), R"((\d+))", &arch);
  std::vector<int> version = VersionNumbers(spec.toolkit());
  version.resize(2);
  return fmt::format(
      "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == {} && !defined({}) && \\\n"
      "    __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ {} {}",
      10 * arch, kNoPinsMacro, relation, 100 * version[0] + version[1]);
}

std::string CommentLines(const std::string& comment, std::string_view indent) {
  Strings lines;
  // A backslash at the end of a line would continue the comment.
  for (const std::string& word : Split(comment, " \t\r\n\\")) {
    if (lines.empty() || lines.back().size() + 1 + word.size() > kCommentColumns)
      lines.push_back(fmt::format("{}//", indent));
    lines.back() += " " + word;
  }
  return lines.empty() ? "" : fmt::format("{}\n", fmt::join(lines, "\n"));
}

// One file's text, and its edits. Every view that it is given is into that text.
class FileEditor {
 public:
  FileEditor(std::string_view text, TextEdits& edits) : text_(text), edits_(edits) {}

  std::size_t LineOf(const char* position) const {
    return std::count(text_.data(), position, '\n') + 1;
  }

  // The white space at the start of the line on which `part` begins.
  std::string_view IndentOf(std::string_view part) const {
    const std::string_view line = text_.substr(LineStart(OffsetOf(part)));
    return line.substr(0, line.find_first_not_of(" \t"));
  }

  // Replaces `part`, which may be empty, by whole lines. What shared a line with it stays above or
  // below them.
  void ReplaceByLines(std::string_view part, std::string lines) const {
    std::size_t start = OffsetOf(part);
    std::size_t end = std::min(text_.find_first_not_of(" \t", start + part.size()), text_.size());
    const std::size_t line_start = LineStart(start);
    while (start > line_start && (text_[start - 1] == ' ' || text_[start - 1] == '\t')) --start;
    if (start > line_start) lines.insert(0, "\n");
    if (text_.substr(end).starts_with("\n") || text_.substr(end).starts_with("\r\n")) {
      end = text_.find('\n', end) + 1;
    } else {
      lines += IndentOf(part);
    }
    const std::size_t line_end = text_.find('\n', OffsetOf(part));
    if (line_end != std::string_view::npos && line_end > 0 && text_[line_end - 1] == '\r')
      absl::StrReplaceAll({{"\r\n", "\r\n"}, {"\n", "\r\n"}}, &lines);
    edits_.push_back({start, end - start, std::move(lines)});
  }

 private:
  std::size_t OffsetOf(std::string_view part) const { return part.data() - text_.data(); }
  std::size_t LineStart(std::size_t offset) const {
    return text_.substr(0, offset).rfind('\n') + 1;
  }

  std::string_view text_;
  TextEdits& edits_;
};

class Patcher {
 public:
  Patcher(const v1::BuildSpec& spec, const SourceFiles& files) : spec_(spec), files_(files) {}

  absl::Status Add(const v1::KernelSetting& setting) {
    ASSIGN_OR_RETURN(const Located definition, FindDefinition(setting));
    // The instances of a template share one definition, and so one setting.
    if (!edited_.insert(definition.declaration.name.data()).second) return absl::OkStatus();
    std::string comment = setting.comment();
    const bool keeps_bounds = setting.max_block_threads() == 0 && setting.min_blocks() != 0;
    // An attribute that was not in force when the kernel was measured may be with a later toolkit,
    // where it would clash with this one or be overridden by it.
    const bool may_clash =
        !keeps_bounds &&
        !DeclarationsWith(definition, &KernelDeclaration::has_other_attribute).empty();
    const std::string guard = GuardOf(spec_, may_clash ? "==" : ">=");
    if (keeps_bounds) {
      ASSIGN_OR_RETURN(const Located bounded, FindLaunchBounds(definition));
      const SourceAttribute& bounds = *bounded.declaration.launch_bounds;
      std::string attribute = AttributeOf(setting, std::string(bounds.arguments[0]));
      if (bounds.arguments.size() > 2)
        attribute.insert(attribute.size() - 1, fmt::format(", {}", bounds.arguments[2]));
      Pin(bounded.path, bounds.text, guard, attribute, std::exchange(comment, ""));
    } else if (const std::string attribute = AttributeOf(setting); !attribute.empty()) {
      const KernelDeclaration& declaration = definition.declaration;
      const std::string_view replaced = declaration.register_limit
                                            ? declaration.register_limit->text
                                            : declaration.specifier.substr(0, 0);
      Pin(definition.path, replaced, guard, attribute, std::exchange(comment, ""));
    }
    if (setting.spill_to_shared()) {
      // The brace may be on a continuation line, whose indentation is not the definition's.
      const FileEditor editor = EditorOf(definition.path);
      const std::string indent =
          fmt::format("{}  ", editor.IndentOf(definition.declaration.specifier));
      editor.ReplaceByLines(definition.declaration.body.substr(1, 0),
                            fmt::format("{}{}{}\n{}{}\n#endif\n", CommentLines(comment, indent),
                                        guard, kSpillCondition, indent, kSpillStatement));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<SourcePatch> Finish() const {
    SourcePatch patch;
    for (const auto& [path, edits] : edits_) {
      patch.files[path] = ApplyEdits(files_.at(path), edits);
      std::string diff = UnifiedDiff(path, files_.at(path), edits, /*context=*/3);
      // A comment nearby may be in another encoding.
      if (ValidText(diff) != diff) diff = UnifiedDiff(path, files_.at(path), edits, /*context=*/1);
      if (ValidText(diff) != diff) return BadInput("{} is not UTF-8 where it would change", path);
      patch.diff += diff;
    }
    return patch;
  }

 private:
  struct Located {
    std::string path;
    KernelDeclaration declaration;
  };

  FileEditor EditorOf(const std::string& path) { return {files_.at(path), edits_[path]}; }

  absl::StatusOr<Located> FindDefinition(const v1::KernelSetting& setting) const {
    std::string path;
    std::size_t line = 0;
    if (!RE2::FullMatch(setting.place(), R"((.*):(\d+))", &path, &line))
      return BadInput("its definition was not found in the suite's own files");
    const std::string identifier = IdentifierOf(setting.kernel());
    const auto file = files_.find(path);
    if (file == files_.end())
      return BadInput("the build generates {}, or a macro there names the kernel", path);
    TextEdits unused;
    const FileEditor editor(file->second, unused);
    std::optional<Located> found;
    for (const KernelDeclaration& declaration : FindDeclarations(file->second, identifier)) {
      if (!declaration.body.empty() && editor.LineOf(declaration.specifier.data()) <= line &&
          line <= editor.LineOf(&declaration.body.back()))
        found = {path, declaration};
    }
    if (!found) return BadInput("a macro defines it, at {}", setting.place());
    return *found;
  }

  // Those of the definition's name, in any file, that satisfy the predicate.
  std::vector<Located> DeclarationsWith(
      const Located& definition,
      const std::function<bool(const KernelDeclaration&)>& wanted) const {
    std::vector<Located> found;
    for (const auto& [path, text] : files_) {
      for (const KernelDeclaration& declaration :
           FindDeclarations(text, definition.declaration.name)) {
        if (wanted(declaration)) found.push_back({path, declaration});
      }
    }
    return found;
  }

  // The bounds may be on a declaration elsewhere, as in a header.
  absl::StatusOr<Located> FindLaunchBounds(const Located& definition) const {
    if (definition.declaration.launch_bounds) return definition;
    const std::vector<Located> found =
        DeclarationsWith(definition, [](const KernelDeclaration& declaration) {
          return declaration.launch_bounds && declaration.body.empty();
        });
    if (found.empty()) return BadInput("its launch bounds come from a macro");
    if (found.size() > 1) return BadInput("several declarations give it launch bounds");
    return found[0];
  }

  // Writes `code` under the guard. If `replaced` is not empty, it remains as the other branch.
  void Pin(const std::string& path, std::string_view replaced, const std::string& guard,
           const std::string& code, const std::string& comment) {
    const FileEditor editor = EditorOf(path);
    const std::string_view indent = editor.IndentOf(replaced);
    std::string lines =
        fmt::format("{}{}\n{}{}\n", CommentLines(comment, indent), guard, indent, code);
    if (!replaced.empty()) lines += fmt::format("#else\n{}{}\n", indent, replaced);
    editor.ReplaceByLines(replaced, lines + "#endif\n");
  }

  const v1::BuildSpec& spec_;
  const SourceFiles& files_;
  std::map<std::string, TextEdits> edits_;
  // The names of the definitions that have been given a setting.
  std::set<const char*> edited_;
};

}  // namespace

absl::StatusOr<SourcePatch> PatchSource(const v1::BuildSpec& spec, const SourceFiles& files) {
  Patcher patcher(spec, files);
  std::map<std::string, std::string> unpatched;
  for (const v1::KernelSetting& setting : spec.settings()) {
    const absl::Status added = patcher.Add(setting);
    if (!added.ok()) unpatched[setting.kernel()] = Message(added);
  }
  ASSIGN_OR_RETURN(SourcePatch patch, patcher.Finish());
  if (patch.files.empty() && !unpatched.empty()) return BadInput("{}", unpatched.begin()->second);
  patch.unpatched = std::move(unpatched);
  return patch;
}

std::string WhatToWrite(const v1::KernelSetting& setting) {
  Strings steps;
  if (setting.max_block_threads() == 0 && setting.min_blocks() != 0) {
    steps.push_back(
        fmt::format("make {} the second argument of its __launch_bounds__", setting.min_blocks()));
  } else if (!AttributeOf(setting).empty()) {
    steps.push_back(fmt::format("write {} before its __global__", AttributeOf(setting)));
  }
  if (setting.spill_to_shared())
    steps.push_back(fmt::format("start its body with {}", kSpillStatement));
  return fmt::to_string(fmt::join(steps, ", and "));
}

}  // namespace warpwatch
