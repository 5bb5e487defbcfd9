#include "lib/suite/lone_file.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>
#include <vector>

#include "lib/suite/python_imports.h"
#include "lib/toolkit/libraries.h"
#include "lib/toolkit/options.h"

namespace warpwatch {
namespace {

// The user's own headers and libraries go into the snapshot. A toolkit's must not, because each
// variant uses those of its own toolkit.
bool IsOwnFolder(const std::string& folder) {
  return IsFolder(folder) && !IsFile(fs::path(folder) / "cuda_runtime.h") &&
         !IsFile(fs::path(folder) / "libcudart_static.a") &&
         !RealPath(folder).string().starts_with("/usr/");
}

// Resolves ".." and links to folders as the operating system would, but keeps a file's own name
// even if it is a link.
fs::path Absolute(const fs::path& path) {
  return IsFolder(path) ? RealPath(path)
                        : RealPath(fs::absolute(path).parent_path()) / path.filename();
}

struct Includes {
  std::set<fs::path> files;
  std::set<std::string> libraries;
  // Headers that are included by absolute path.
  std::set<std::string> absolute;
};

// Adds `file` and, recursively, what it includes. Preprocessor conditions are not evaluated, so
// every header that any variant might include is found.
absl::Status Scan(const fs::path& file, const std::vector<fs::path>& folders, Includes& includes) {
  // Captures the opening quote or bracket, and the header. A byte order mark may precede the line.
  static const LazyRE2 kInclude = {R"((?m)^\x{FEFF}?[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+))"};
  if (!includes.files.insert(file).second) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
  const std::string text = ValidText(bytes);
  includes.libraries.merge(LibrariesIncludedBy(text));
  re2::StringPiece rest(text);
  for (std::string quote, header; RE2::FindAndConsume(&rest, *kInclude, &quote, &header);) {
    if (header.starts_with('/')) {
      includes.absolute.insert(header);
      continue;
    }
    std::vector<fs::path> places = folders;
    if (quote == "\"") places.push_back(file.parent_path());
    std::erase_if(places, [&](const fs::path& place) { return !IsFile(Absolute(place / header)); });
    for (const fs::path& place : places) {
      // Links are resolved only for "..", so that other headers keep their apparent location.
      const bool goes_up = header.find("..") != std::string::npos;
      const fs::path found =
          goes_up ? Absolute(place / header) : (place / header).lexically_normal();
      RETURN_IF_ERROR(Scan(found, folders, includes));
    }
  }
  return absl::OkStatus();
}

fs::path CommonFolder(const std::set<fs::path>& files) {
  fs::path folder = files.begin()->parent_path();
  for (const fs::path& file : files) {
    while (*file.lexically_relative(folder).begin() == "..") folder = folder.parent_path();
  }
  return folder;
}

// Returns the flags with each local path replaced by `visit(option, path)`.
template <class Visit>
Strings WithLocalPaths(const Strings& flags, const Visit& visit) {
  Strings rewritten;
  for (const NvccOption& option : GroupNvccOptions(flags)) {
    if (option.NamesIncludeFolders() || option.NamesLibraryFolders() ||
        option.NamesIncludedFiles()) {
      for (const std::string& path : option.Values()) {
        const bool local = option.NamesIncludedFiles() ? IsFile(path) : IsOwnFolder(path);
        rewritten.push_back(option.name);
        rewritten.push_back(local ? visit(option, Absolute(path)) : path);
      }
    } else if (!option.name.starts_with('-') && IsFile(option.words.front())) {
      rewritten.push_back(visit(option, Absolute(option.words.front())));
    } else {
      rewritten.insert(rewritten.end(), option.words.begin(), option.words.end());
    }
  }
  return rewritten;
}

// Adds the files in `folder` that the -l options among `flags` could refer to.
void AddLinkedLibraries(const fs::path& folder, const Strings& flags, Includes& includes) {
  for (const std::string& flag : flags) {
    if (!flag.starts_with("-l")) continue;
    const std::string prefix = "lib" + flag.substr(std::string_view("-l").size()) + ".";
    for (const fs::path& file : ListFolder(folder)) {
      if (file.filename().string().starts_with(prefix)) includes.files.insert(file);
    }
  }
}

absl::StatusOr<Includes> FindInputs(const fs::path& path, const std::vector<Strings>& flag_sets) {
  Includes includes;
  std::vector<fs::path> folders;
  std::vector<fs::path> sources = {Absolute(path)};
  for (const Strings& flags : flag_sets) {
    WithLocalPaths(flags, [&](const NvccOption& option, const fs::path& local) {
      if (option.NamesIncludeFolders()) folders.push_back(local);
      if (option.NamesIncludedFiles()) sources.push_back(local);
      if (!option.name.starts_with('-')) includes.files.insert(local);
      if (option.NamesLibraryFolders()) AddLinkedLibraries(local, flags, includes);
      return local.string();
    });
  }
  for (const fs::path& source : sources) RETURN_IF_ERROR(Scan(source, folders, includes));
  return includes;
}

// If a program argument names a local file, as FILE or --option=FILE, adds the file to the snapshot
// and returns the argument with the file's path there. Other arguments are returned unchanged.
std::string AddArgumentFile(const std::string& argument, std::size_t position, FileMap& files) {
  // An option without "=" gives npos + 1, which is 0.
  const std::size_t start = argument.starts_with('-') ? argument.find('=') + 1 : 0;
  const fs::path file = argument.substr(start);
  if (!IsFile(file)) return argument;
  const std::string name = fmt::format("inputs/{}/{}", position, file.filename().string());
  files[name] = file;
  return argument.substr(0, start) + name;
}

// The arguments as the program gets them. The files that they name are added to `files`.
Strings AddArguments(const Strings& arguments, FileMap& files) {
  Strings words;
  for (const std::string& argument : arguments)
    words.push_back(AddArgumentFile(argument, words.size() + 1, files));
  return words;
}

}  // namespace

absl::StatusOr<LocalSuite> LoadLoneFile(const fs::path& path, const SuiteOptions& options) {
  LocalSuite local;
  ASSIGN_OR_RETURN(Includes includes, FindInputs(path, options.flag_sets));
  const fs::path root = CommonFolder(includes.files);
  for (const fs::path& file : includes.files) local.files[file.lexically_relative(root)] = file;
  for (const Strings& flags : options.flag_sets) {
    local.flag_sets.push_back(WithLocalPaths(flags, [&](const NvccOption&, const fs::path& path) {
      return path.lexically_relative(root).string();
    }));
  }
  local.outside_paths = includes.absolute;

  const std::string name = ValidText(path.stem().string());
  local.suite.set_name(name);
  v1::Build& build = *local.suite.add_builds();
  local.lone_file = Absolute(path).lexically_relative(root);
  build.add_sources(local.lone_file);
  for (const std::string& named : options.libraries) {
    ASSIGN_OR_RETURN(const CudaLibrary* library, FindCudaLibrary(named));
    build.add_libraries(library->name);
    includes.libraries.erase(library->name);
  }
  build.mutable_optional_libraries()->Add(includes.libraries.begin(), includes.libraries.end());
  Strings command = AddArguments(options.arguments, local.files);
  build.set_name(HasFolder(local.files, name) ? name + ".out" : name);
  command.insert(command.begin(), "./" + build.name());
  v1::Benchmark& benchmark = *local.suite.add_benchmarks();
  benchmark.set_name(name);
  benchmark.set_build(build.name());
  benchmark.set_command(ShellJoin(command));
  return local;
}

absl::StatusOr<LocalSuite> LoadLoneScript(const fs::path& path, const SuiteOptions& options) {
  if (!options.libraries.empty()) return BadInput("--library is for a .cu file, not a script");
  LocalSuite local;
  ASSIGN_OR_RETURN(local.files, ScriptWithImports(Absolute(path)));
  local.lone_file = path.filename();
  local.flag_sets = options.flag_sets;
  local.suite.set_name(ValidText(path.stem().string()));
  local.suite.add_builds();

  const Interpreter& python = options.python;
  v1::Benchmark& benchmark = *local.suite.add_benchmarks();
  benchmark.set_name(local.suite.name());
  benchmark.mutable_environment()->insert(python.variables.begin(), python.variables.end());
  (*benchmark.mutable_environment())["PYTHONDONTWRITEBYTECODE"] = "1";
  Strings command = AddArguments(options.arguments, local.files);
  command.insert(command.begin(), {python.program, "./" + local.lone_file.string()});
  benchmark.set_command(ShellJoin(command));
  const fs::path programs = fs::path(python.program).parent_path();
  if (programs.empty()) return local;
  // A framework may run its environment's other programs, such as ninja.
  benchmark.set_command(
      fmt::format(R"(PATH={}:"$PATH" {})", ShellJoin({programs}), benchmark.command()));
  local.outside_paths = {python.module_folders.begin(), python.module_folders.end()};
  local.outside_paths.insert(python.program);
  return local;
}

}  // namespace warpwatch
