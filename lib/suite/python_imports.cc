#include "lib/suite/python_imports.h"

#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include <set>

#include "lib/suite/local_suite.h"

namespace warpwatch {
namespace {

// "import a.b as c, d" gives a and d. Conditions are not evaluated, and strings are not skipped.
std::set<std::string> TopLevelImportsOf(const std::string& source) {
  // A statement starts a line, or follows "try:" or another statement. Captures what follows
  // "from" or "import".
  static const LazyRE2 kImport = {
      R"((?m)(?:^\x{FEFF}?|[:;])[ \t]*(?:from[ \t]+(\S+)[ \t]+import\b|import[ \t]+([^#;\n]+)))"};
  const std::string text = absl::StrReplaceAll(source, {{"\\\r\n", " "}, {"\\\n", " "}});
  std::set<std::string> names;
  re2::StringPiece rest(text);
  for (std::string from, list; RE2::FindAndConsume(&rest, *kImport, &from, &list);) {
    for (const std::string& item : Split(from + list, ",")) {
      // A relative import has no name here. It stays within its package.
      std::string name;
      if (RE2::PartialMatch(item, R"(^\s*([^\s.]+))", &name)) names.insert(name);
    }
  }
  return names;
}

bool IsModuleFile(const fs::path& file) {
  return file.extension() == ".py" || file.extension() == ".so";
}

// The files in `folder` that `import name` could load.
absl::StatusOr<FileMap> FilesOfModule(const fs::path& folder, const std::string& name) {
  FileMap files;
  for (const fs::path& entry : ListFolder(folder)) {
    const std::string file_name = entry.filename();
    // An extension module has a name such as name.cpython-312-x86_64-linux-gnu.so.
    const bool is_extension = file_name.starts_with(name + ".") && entry.extension() == ".so";
    if ((file_name == name + ".py" || is_extension) && IsFile(entry)) files[file_name] = entry;
    if (file_name != name || !IsFolder(entry)) continue;
    // Git often ignores the modules that a package builds in place.
    ASSIGN_OR_RETURN(FileMap package, FilesBelow(entry));
    std::erase_if(package, [](const auto& file) { return !IsModuleFile(file.second); });
    if (package.empty()) continue;
    ASSIGN_OR_RETURN(FileMap others, SuiteFiles(entry));
    package.merge(others);
    for (const auto& [path, file] : package) {
      if (file.extension() != ".pyc") files[fs::path(name) / path] = file;
    }
  }
  return files;
}

}  // namespace

absl::StatusOr<FileMap> ScriptWithImports(const fs::path& script) {
  FileMap files = {{script.filename(), script}};
  std::set<std::string> seen;
  for (std::vector<fs::path> unread = {script}; !unread.empty();) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(unread.back()));
    unread.pop_back();
    for (const std::string& name : TopLevelImportsOf(ValidText(bytes))) {
      if (!seen.insert(name).second) continue;
      ASSIGN_OR_RETURN(const FileMap module, FilesOfModule(script.parent_path(), name));
      for (const auto& [path, file] : module) {
        if (files.emplace(path, file).second && file.extension() == ".py") unread.push_back(file);
      }
    }
  }
  return files;
}

}  // namespace warpwatch
