#include "lib/starter/starter.h"

#include <algorithm>

#include "lib/starter/build_systems.h"
#include "lib/starter/sources.h"

namespace warpwatch {
namespace {

StarterBuild CommandBuild(const std::string& name, const fs::path& folder, const fs::path& root,
                          const std::string& command) {
  StarterBuild found;
  found.build.set_name(name);
  found.build.set_command(command);
  if (folder == root) return found;
  found.folder = folder.lexically_relative(root);
  found.build.set_command(ShellJoin({"cd", found.folder}) + " && " + command);
  return found;
}

std::string BuildNameOf(const BuildSystem& system) { return Lower(Split(system.name, "' ")[0]); }

void AddOwnSystems(const Project& project, const Strings& targets, std::vector<Starter>& starters) {
  const SuiteExtent extent = project.Extent();
  const fs::path root = RealPath(project.folder() / extent.root);
  for (const BuildSystem& system : BuildSystems()) {
    for (const std::string& command : system.commands(project.folder(), targets))
      starters.push_back({system.name,
                          extent,
                          {CommandBuild(BuildNameOf(system), project.folder(), root, command)}});
  }
}

// A folder of a larger CMake project is built from the top, with its own targets.
void AddEnclosingCMake(const Project& project, const Strings& targets,
                       std::vector<Starter>& starters) {
  if (!project.Has("CMakeLists.txt")) return;
  const auto top =
      std::find_if(project.ancestors().rbegin(), project.ancestors().rend(), IsCMakeProject);
  if (top == project.ancestors().rend()) return;
  const BuildSystem& cmake = BuildSystems().front();
  for (const std::string& command :
       cmake.commands(*top, targets.empty() ? CMakeTargetsIn(project.folder()) : targets)) {
    starters.push_back({cmake.name,
                        {top->lexically_relative(project.folder())},
                        {CommandBuild("cmake", *top, *top, command)}});
  }
}

// A collection has a build for each of its folders that has CUDA sources and a build system.
void AddSubfolders(const Project& project, const Strings& targets, std::vector<Starter>& starters) {
  constexpr std::size_t kMaxBuilds = 12;
  std::map<fs::path, std::pair<const BuildSystem*, std::string>> found;
  for (const auto& [path, file] : project.files()) {
    if (!path.ends_with(".cu")) continue;
    fs::path folder;
    for (const fs::path& part : fs::path(path).parent_path()) {
      folder /= part;
      for (const BuildSystem& system : BuildSystems()) {
        if (found.contains(folder)) break;
        const Strings commands = system.commands(project.folder() / folder, targets);
        if (!commands.empty()) found[folder] = {&system, commands[0]};
      }
      if (found.contains(folder)) break;
    }
  }
  if (found.empty()) return;
  Starter starter{found.begin()->second.first->name, project.Extent()};
  const fs::path root = RealPath(project.folder() / starter.extent.root);
  for (const auto& [folder, way] : found) {
    std::string name = ValidText(folder.string());
    RE2::GlobalReplace(&name, R"([^\w.+-])", "-");
    starter.builds.push_back(CommandBuild(name, project.folder() / folder, root, way.second));
    if (starter.builds.size() > kMaxBuilds)
      starter.builds.back().why_left_out = "It was not tried.";
  }
  starters.push_back(std::move(starter));
}

}  // namespace

absl::StatusOr<std::vector<Starter>> ProposeStarters(const Project& project,
                                                     const Strings& targets) {
  std::vector<Starter> starters;
  AddOwnSystems(project, targets, starters);
  AddEnclosingCMake(project, targets, starters);
  const std::optional<Starter> recorded =
      targets.empty() ? StarterFromCompileCommands(project) : std::nullopt;
  if (recorded) starters.push_back(*recorded);
  AddSubfolders(project, targets, starters);
  if (starters.empty() && !targets.empty())
    return BadInput("--target is for CMake, Meson, Autotools and Make, and {} uses none of them",
                    project.folder().string());
  // A project that has a build system rarely builds without it.
  if (const std::optional<Starter> loose =
          starters.empty() ? StarterFromSources(project) : std::nullopt)
    starters.push_back(*loose);
  if (!starters.empty()) return starters;
  return BadInput(
      "{} has no .cu file and no build for CMake, Meson, Autotools, Make or Python; "
      "`warpwatch submit script.py` needs no manifest",
      project.folder().string());
}

}  // namespace warpwatch
