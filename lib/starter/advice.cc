#include "lib/starter/advice.h"

namespace warpwatch {

std::optional<Starter> Repaired(Starter starter, const std::string& output) {
  constexpr char kArchOption[] =
      " -DCMAKE_CUDA_ARCHITECTURES=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | tr "
      "-d .)";
  if (starter.system != "CMake" || output.find("CUDA_ARCHITECTURES") == std::string::npos)
    return std::nullopt;
  for (StarterBuild& each : starter.builds) {
    std::string& command = *each.build.mutable_command();
    const std::size_t end = command.find(" && cmake --build");
    if (end == std::string::npos || command.find(kArchOption) != std::string::npos)
      return std::nullopt;
    command.insert(end, kArchOption);
  }
  return starter;
}

std::string AdviceOn(const Project& project, const std::string& output) {
  std::string name;
  if (RE2::PartialMatch(output, R"(fatal error: ([^\s:]+): No such file)", &name)) {
    const fs::path folder = project.FindIncludeFolder(name);
    if (!folder.empty()) {
      return fmt::format(
          "{} is in {}. Add that folder to the build's includes, and to `files` if it is above "
          "this one.",
          name, folder.lexically_relative(project.folder()).string());
    }
    return fmt::format(
        "Install the package that has {} on the worker. If it belongs to a git submodule, check "
        "that out.",
        name);
  }
  if (RE2::PartialMatch(output, R"(([\w.+-]+): (?:command )?not found)", &name) ||
      RE2::PartialMatch(output, R"(make(?:\[\d+\])?: ([\w./+-]+): No such file)", &name))
    return fmt::format(
        "Install {} on the worker, or name another program in the build's `command`.", name);
  if (RE2::PartialMatch(output, R"(No module named '?([\w.]+))", &name))
    return fmt::format(
        "Install {} for the worker's python3, or name another Python in the build's `command`.",
        name);
  if (RE2::PartialMatch(
          output, "(?i)could not resolve host|failed to clone|download.*failed|unable to access"))
    return "A build has no network. Move its downloads to the build's `prepare` command, and start "
           "the worker with --allow-network.";
  if (RE2::PartialMatch(
          output, R"re((?:Could NOT find |provided by "|Dependency "|cannot find -l)([\w+-]+))re",
          &name))
    return fmt::format(
        "Install {} on the worker, or turn off what needs it in the build's `command`.", name);
  if (RE2::PartialMatch(
          output, "No rule to make target|does not contain a CMakeLists|Cannot find source file"))
    return "A file is missing. Check out any git submodules, and name files above this folder in "
           "`root` and `files`.";
  if (RE2::PartialMatch(output, R"(CMake ([\d.]+) or higher is required)", &name))
    return fmt::format("Install CMake {} or newer on the worker.", name);
  return "Add the options that the project needs to the build's `command`.";
}

}  // namespace warpwatch
