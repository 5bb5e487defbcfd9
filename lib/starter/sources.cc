#include "lib/starter/sources.h"

#include <fmt/ranges.h>
#include <json/reader.h>

#include <fstream>

#include "lib/toolkit/libraries.h"
#include "lib/toolkit/options.h"

namespace warpwatch {
namespace {

// A call of nvcc from compile_commands.json. All its paths are absolute.
struct RecordedCall {
  fs::path source;
  std::vector<fs::path> include_folders;
  Strings flags;
};

Json::Value ReadCompileCommands(const fs::path& folder) {
  std::vector<fs::path> places = ListFolder(folder);
  places.insert(places.begin(), folder);
  for (const fs::path& place : places) {
    std::ifstream file(place / "compile_commands.json");
    Json::Value root;
    if (file && Json::parseFromStream(Json::CharReaderBuilder(), file, &root, nullptr) &&
        root.isArray())
      return root;
  }
  return {};
}

Strings WordsOfEntry(const Json::Value& entry, const fs::path& directory) {
  Strings words;
  if (entry["command"].isString())
    words = SplitWords(entry["command"].asString()).value_or(Strings());
  for (const Json::Value& word : entry["arguments"]) {
    if (word.isString()) words.push_back(word.asString());
  }
  // CMake keeps the include folders in a file.
  const auto option = std::ranges::find(words, "--options-file");
  if (words.end() - option < 2) return words;
  const Strings more = SplitWords(SourceText(directory / option[1])).value_or(Strings());
  words.insert(words.erase(option, option + 2), more.begin(), more.end());
  return words;
}

std::optional<RecordedCall> ReadCall(const Json::Value& entry) {
  if (!entry.isObject() || !entry["directory"].isString() || !entry["file"].isString())
    return std::nullopt;
  const fs::path directory = entry["directory"].asString();
  RecordedCall call{RealPath(directory / entry["file"].asString())};
  const Strings words = WordsOfEntry(entry, directory);
  if (call.source.extension() != ".cu" || !IsFile(call.source) || words.empty())
    return std::nullopt;
  // These say where files go, or name the machine's own compiler and archs.
  static const LazyRE2 kDropped = {
      R"(-?-(o|output-file|c|dc|compile|x|M[A-Z]*|ccbin|compiler-bindir|gencode|generate-code|arch|code|gpu-\w+)(=.*)?)"};
  for (const NvccOption& option : GroupNvccOptions({words.begin() + 1, words.end()})) {
    const std::string& name = option.words.front();
    if (option.NamesIncludeFolders()) {
      for (const std::string& path : option.Values())
        call.include_folders.push_back(RealPath(directory / path));
    } else if (name == "-dc") {
      call.flags.push_back("-rdc=true");
    } else if (name.starts_with('-') && !RE2::FullMatch(name, *kDropped)) {
      call.flags.insert(call.flags.end(), option.words.begin(), option.words.end());
    }
  }
  return call;
}

bool HasMain(const std::string& text) { return RE2::PartialMatch(text, R"(\bint\s+main\s*\()"); }

// The folders of the headers that the sources include, directly or not, and that are not beside
// them.
std::set<fs::path> IncludeFoldersOf(const Project& project, const Strings& sources) {
  std::set<fs::path> folders;
  std::set<fs::path> seen;
  std::vector<fs::path> pending;
  for (const std::string& source : sources) pending.push_back(project.folder() / source);
  while (!pending.empty()) {
    const fs::path file = RealPath(pending.back());
    pending.pop_back();
    if (!seen.insert(file).second) continue;
    for (const std::string& include :
         AllMatches(SourceText(file), R"((?m)^\s*#\s*include\s*([<"][^>"]+))")) {
      const std::string name = include.substr(1);
      if (include.starts_with('"') && IsFile(file.parent_path() / name)) {
        pending.push_back(file.parent_path() / name);
      } else if (!IsFile("/usr/include" / fs::path(name))) {
        const fs::path folder = project.FindIncludeFolder(name);
        if (folder.empty()) continue;
        folders.insert(folder);
        pending.push_back(folder / name);
      }
    }
  }
  return folders;
}

}  // namespace

std::optional<Starter> StarterFromCompileCommands(const Project& project) {
  const fs::path& top = project.ancestors().empty() ? project.folder() : project.ancestors().back();
  std::vector<RecordedCall> calls;
  std::set<fs::path> needed;
  for (const Json::Value& entry : ReadCompileCommands(project.folder())) {
    std::optional<RecordedCall> call = ReadCall(entry);
    if (!call || !IsInside(call->source, project.folder())) continue;
    // The variant has its own toolkit.
    std::erase_if(call->include_folders,
                  [](const fs::path& path) { return IsFile(path / "cuda_runtime.h"); });
    needed.insert(call->include_folders.begin(), call->include_folders.end());
    calls.push_back(*std::move(call));
  }
  if (calls.empty()) return std::nullopt;
  Starter starter{"compile_commands.json", project.Extent(needed)};
  const fs::path root = RealPath(project.folder() / starter.extent.root);
  std::map<Strings, std::set<std::string>> sources_by_flags;
  for (RecordedCall& call : calls) {
    for (const fs::path& path : call.include_folders)
      call.flags.push_back("-I" +
                           (IsInside(path, top) ? path.lexically_relative(root) : path).string());
    sources_by_flags[call.flags].insert(call.source.lexically_relative(root));
  }
  Strings commands;
  for (const auto& [flags, sources] : sources_by_flags) {
    Strings words = {"nvcc", "-lib", "-o", fmt::format("libkernels{}.a", commands.size() + 1)};
    words.insert(words.end(), flags.begin(), flags.end());
    words.insert(words.end(), sources.begin(), sources.end());
    commands.push_back(ShellJoin(words));
  }
  v1::Build& build = starter.builds.emplace_back().build;
  build.set_name("kernels");
  build.set_command(fmt::to_string(fmt::join(commands, " && ")));
  return starter;
}

std::optional<Starter> StarterFromSources(const Project& project) {
  Strings all, mains, others;
  std::set<std::string> included;
  std::map<std::string, std::set<std::string>> libraries;
  for (const auto& [path, file] : project.files()) {
    if (!path.ends_with(".cu")) continue;
    const std::string text = SourceText(file);
    all.push_back(path);
    (HasMain(text) ? mains : others).push_back(path);
    libraries[path] = LibrariesIncludedBy(text);
    for (const std::string& name : AllMatches(text, R"re(#\s*include\s*"([^"]+\.cu)")re"))
      included.insert((fs::path(path).parent_path() / name).lexically_normal());
  }
  if (all.empty()) return std::nullopt;
  std::erase_if(others, [&](const std::string& path) { return included.contains(path); });
  const std::set<fs::path> include_folders = IncludeFoldersOf(project, all);
  Starter starter{"nvcc", project.Extent(include_folders)};
  const fs::path root = RealPath(project.folder() / starter.extent.root);
  std::set<std::string> names;
  for (const std::string& source : mains.empty() ? others : mains) {
    std::string name = fs::path(source).stem();
    while (IsFolder(root / name) || !names.insert(name).second) name += "_";
    StarterBuild& each = starter.builds.emplace_back();
    each.build.set_name(name);
    Strings sources = mains.empty() ? Strings() : others;
    sources.insert(sources.begin(), source);
    std::set<std::string> needed;
    for (const std::string& file : sources) {
      each.build.add_sources((project.folder() / file).lexically_relative(root));
      needed.insert(libraries[file].begin(), libraries[file].end());
    }
    // Many programs include cuda.h without calling the driver API.
    needed.erase("cuda");
    each.build.mutable_libraries()->Assign(needed.begin(), needed.end());
    each.build.add_flags("-O3");
    for (const fs::path& folder : include_folders)
      each.build.add_flags("-I" + folder.lexically_relative(root).string());
    if (!mains.empty()) each.programs.push_back({name});
  }
  return starter;
}

}  // namespace warpwatch
