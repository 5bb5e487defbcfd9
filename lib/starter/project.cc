#include "lib/starter/project.h"

#include <algorithm>

#include "lib/files/locations.h"
#include "lib/suite/git.h"
#include "lib/suite/local_suite.h"

namespace warpwatch {
namespace {

constexpr std::size_t kAncestorsWithoutRepository = 3;

bool MayReferToFiles(const std::string& name) {
  static const LazyRE2 kName = {
      R"((?i)(\.(cu|cuh|c|cc|cpp|cxx|h|hpp|inc|inl|cmake|mk|def|am|ac)|makefile[^/]*|make\.[^/]+|CMakeLists\.txt|meson\.build|setup\.py)$)"};
  return RE2::PartialMatch(name, *kName);
}

// The existing paths that the file names with a leading "..".
std::set<fs::path> PathsAboveIn(const fs::path& file) {
  static const LazyRE2 kUpward = {R"((?:^|[^.\w/]|-[IL]|[})]/|\./)(\.\.(?:/[\w.+-]+)*))"};
  std::set<fs::path> paths;
  for (const std::string& relative : AllMatches(SourceText(file), *kUpward)) {
    const fs::path path = (file.parent_path() / relative).lexically_normal();
    if (IsFile(path)) paths.insert(RealPath(path));
    // A bare ".." is more often prose than a folder.
    if (IsFolder(path) && relative != "..") paths.insert(RealPath(path));
  }
  static const LazyRE2 kParentAsInclude = {R"(-I ?\.\./?[\s"'])"};
  if (RE2::PartialMatch(SourceText(file), *kParentAsInclude))
    paths.insert(file.parent_path().parent_path());
  return paths;
}

// Whether a folder above a project, in no repository, is likely to be the top of its source.
bool IsTopOfSource(const fs::path& folder) {
  if (folder == RealPath(EnvironmentVariable("HOME"))) return false;
  return std::ranges::any_of(ListFolder(folder), [](const fs::path& file) {
    return RE2::FullMatch(
        file.filename().string(),
        R"((?i)CMakeLists\.txt|makefile|configure\.ac|meson\.build|setup\.py|(licen[cs]e|copying)(\.\w+)?)");
  });
}

}  // namespace

absl::StatusOr<Project> Project::Open(const fs::path& folder) {
  Project project;
  project.folder_ = RealPath(folder);
  ASSIGN_OR_RETURN(project.files_, SuiteFiles(project.folder_));
  const fs::path repository = RepositoryOf(project.folder_);
  project.in_repository_ = !repository.empty();
  for (fs::path above = project.folder_.parent_path(); above.has_relative_path();
       above = above.parent_path()) {
    if (repository.empty() ? project.ancestors_.size() == kAncestorsWithoutRepository
                           : !IsInside(above, repository))
      break;
    project.ancestors_.push_back(above);
  }
  return project;
}

SuiteExtent Project::Extent(std::set<fs::path> also) const {
  if (ancestors_.empty()) return {};
  std::set<fs::path> found;
  also.insert(folder_);
  while (!also.empty()) {
    const fs::path path = also.extract(also.begin()).value();
    const auto holds_path = [&](const fs::path& known) { return IsInside(path, known); };
    if (!IsInside(path, ancestors_.back()) || std::ranges::any_of(found, holds_path)) continue;
    // Makefiles have lines such as "cd ../..", which must not bring in all of a person's files.
    if (!in_repository_ && path != folder_ && IsInside(folder_, path) && !IsTopOfSource(path))
      continue;
    std::erase_if(found, [&](const fs::path& known) { return IsInside(known, path); });
    found.insert(path);
    if (IsFile(path)) {
      also.merge(PathsAboveIn(path));
      static const LazyRE2 kQuotedInclude = {R"re(#\s*include\s*"([^"]+)")re"};
      for (const std::string& name : AllMatches(SourceText(path), *kQuotedInclude)) {
        if (IsFile(path.parent_path() / name)) also.insert(RealPath(path.parent_path() / name));
      }
      continue;
    }
    for (const auto& [name, file] :
         path == folder_ ? files_ : SuiteFiles(path).value_or(FileMap())) {
      if (MayReferToFiles(name)) also.merge(PathsAboveIn(file));
    }
  }
  fs::path root = folder_;
  for (const fs::path& path : found) {
    while (!IsInside(path, root)) root = root.parent_path();
  }
  if (root == folder_) return {};
  SuiteExtent extent{root.lexically_relative(folder_)};
  for (const fs::path& path : found) {
    if (path != root) extent.paths.push_back(path.lexically_relative(root));
  }
  return extent;
}

fs::path Project::FindIncludeFolder(const std::string& name) const {
  for (const auto& [path, file] : files_) {
    if (("/" + path).ends_with("/" + name))
      return (folder_ / path.substr(0, path.size() - name.size()) / "x").parent_path();
  }
  for (const fs::path& above : ancestors_) {
    if (IsFile(above / name)) return above;
    for (const fs::path& beside : ListFolder(above)) {
      // Another program's folder may have a header of the same name.
      if (!RE2::PartialMatch(beside.filename().string(),
                             "(?i)^(inc|common|util|lib|shared|helper|src)"))
        continue;
      for (const fs::path& candidate : {beside, beside / "inc", beside / "include"}) {
        if (IsFile(candidate / name)) return candidate;
      }
    }
  }
  return {};
}

std::string SourceText(const fs::path& file) {
  constexpr std::int64_t kMaxSourceBytes = 4 << 20;
  return SizeOfFile(file) > kMaxSourceBytes ? "" : ValidText(ReadFile(file).value_or(""));
}

Strings AllMatches(const std::string& text, const RE2& pattern) {
  Strings matches;
  re2::StringPiece rest(text);
  for (std::string match; RE2::FindAndConsume(&rest, pattern, &match);) matches.push_back(match);
  return matches;
}

bool IsInside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::string Project::Name() const {
  const std::string name = folder().filename().string();
  const bool says_little = RE2::FullMatch(name, "(?i)cuda|gpu|src|source");
  return ValidText(says_little ? folder().parent_path().filename().string() + "-" + name : name);
}

}  // namespace warpwatch
