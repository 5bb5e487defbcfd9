#include "lib/suite/starter.h"

#include <fmt/ranges.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include <map>
#include <set>
#include <sstream>

#include "lib/toolkit/libraries.h"

namespace warpwatch {
namespace {

constexpr char kHints[] = R"(
# A benchmark can also have, among other things:
#   check.output_matches = "PASS"
#   check.same_as_base = { file = "result.bin", type = "f64", tolerance = 1e-9 }
#   metrics.time = { pattern = 'Time = (\S+)', unit = "s" }
#   parameters.size = [64, 256]    # for {size} in the command
#   data = ["inputs/"]             # large or git-ignored files
)";

std::string Quoted(const std::string& text) {
  std::ostringstream quoted;
  quoted << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return quoted.str();
}

template <class Texts>
std::string ListLine(const std::string& key, const Texts& texts) {
  Strings quoted;
  for (const std::string& text : texts) quoted.push_back(Quoted(text));
  return quoted.empty() ? "" : fmt::format("{} = [{}]\n", key, fmt::join(quoted, ", "));
}

std::string TextOf(const fs::path& file) { return ValidText(ReadFile(file).value_or("")); }

Strings AllMatches(const std::string& text, const RE2& pattern) {
  Strings matches;
  re2::StringPiece rest(text);
  for (std::string match; RE2::FindAndConsume(&rest, pattern, &match);) matches.push_back(match);
  return matches;
}

std::string BenchmarkSection(const std::string& name, const std::string& build,
                             const std::string& program) {
  return fmt::format("\n[[benchmark]]\nname = {}\nbuild = {}\ncommand = {}\n", Quoted(name),
                     Quoted(build), Quoted(ShellJoin({"./" + program})));
}

// The sections for a project that has its own build command, with a benchmark for each program.
std::string CommandBuildSections(const std::string& name, const std::string& command,
                                 const std::set<std::string>& programs) {
  std::string text =
      fmt::format("\n[[build]]\nname = {}\ncommand = {}\n", Quoted(name), Quoted(command));
  std::set<std::string> names;
  for (const std::string& program : programs) {
    const std::string file = fs::path(program).filename();
    const bool is_unique = names.insert(file).second;
    text += BenchmarkSection(is_unique ? file : program, name, program);
  }
  if (!programs.empty()) return text;
  return text +
         "\n# Until a benchmark says what to run, this is compared compile-only.\n"
         "# [[benchmark]]\n# name = \"run\"\n# command = \"./program --size 256\"\n";
}

std::string ForCMake(const FileMap& files) {
  std::set<std::string> programs;
  for (const auto& [path, file] : files) {
    if (fs::path(path).filename() != "CMakeLists.txt") continue;
    // The pattern captures the target of each add_executable and cuda_add_executable.
    for (const std::string& target : AllMatches(
             TextOf(file), R"((?im)^[ \t]*(?:cuda_)?add_executable\s*\(\s*([\w.+-]+)[\s)])")) {
      programs.insert("build" / fs::path(path).parent_path() / target);
    }
  }
  return CommandBuildSections(
      "cmake", "cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build -j 8", programs);
}

// The candidates are the first rule's target or, if that is "all" or "default", its prerequisites.
// A candidate is taken for a program if it has no extension, and its rule mentions a .cu file, an
// object file or a variable.
std::string ForMake(const fs::path& makefile) {
  const std::string text = TextOf(makefile);
  std::set<std::string> programs;
  std::string target, prerequisites;
  if (RE2::PartialMatch(text, R"((?m)^([\w/-]+)[ \t]*:([^=\n].*|)$)", &target, &prerequisites)) {
    const bool is_phony = target == "all" || target == "default";
    const Strings candidates = is_phony ? Split(prerequisites, " \t\r") : Strings{target};
    for (const std::string& name : candidates) {
      if (RE2::FullMatch(name, R"([\w/-]+)") &&
          RE2::PartialMatch(text, "(?m)^" + RE2::QuoteMeta(name) + R"([ \t]*:.*(\.cu|\.o|\$\())")) {
        programs.insert(name);
      }
    }
  }
  return CommandBuildSections("make", "make", programs);
}

// Each .cu file with a main function becomes a benchmark, linked with all the files that have none.
// If no file has a main function, each file becomes a compile-only build.
std::string ForSources(const FileMap& files) {
  Strings mains, others;
  std::map<std::string, std::set<std::string>> libraries;
  for (const auto& [path, file] : files) {
    if (!path.ends_with(".cu")) continue;
    const std::string text = TextOf(file);
    if (RE2::PartialMatch(text, R"(\bint\s+main\s*\()")) {
      mains.push_back(path);
    } else {
      others.push_back(path);
    }
    libraries[path] = LibrariesIncludedBy(text);
  }
  std::string text;
  std::set<std::string> names;
  for (const std::string& source : mains.empty() ? others : mains) {
    std::string name = fs::path(source).stem();
    while (HasFolder(files, name) || !names.insert(name).second) name += "_";
    Strings sources = mains.empty() ? Strings() : others;
    sources.insert(sources.begin(), source);
    std::set<std::string> needed;
    for (const std::string& file : sources)
      needed.insert(libraries[file].begin(), libraries[file].end());
    // Many programs include cuda.h without calling the driver API.
    needed.erase("cuda");
    text += fmt::format("\n[[build]]\nname = {}\n{}flags = [\"-O3\"]\n{}", Quoted(name),
                        ListLine("sources", sources), ListLine("libraries", needed));
    if (!mains.empty()) text += BenchmarkSection(name, name, name);
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> StarterManifest(const std::string& name, const FileMap& files) {
  std::string body;
  if (files.contains("CMakeLists.txt")) body = ForCMake(files);
  for (const char* makefile : {"GNUmakefile", "makefile", "Makefile"}) {
    if (body.empty() && files.contains(makefile)) body = ForMake(files.at(makefile));
  }
  if (body.empty()) body = ForSources(files);
  if (body.empty()) return BadInput("{} has no CMakeLists.txt, Makefile or .cu file", name);
  return fmt::format("name = {}\n{}{}", Quoted(name), body, kHints);
}

}  // namespace warpwatch
