#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <sstream>

#include "lib/starter/starter.h"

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

constexpr char kBenchmarkHint[] = R"(
# Until a benchmark says what to run, this is compared compile-only.
# [[benchmark]]
# name = "run"
# command = "./program --size 256"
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

std::string TableText(const std::string& table, const std::string& why_left_out) {
  if (why_left_out.empty()) return "\n" + table;
  std::string text = "\n";
  for (const std::string& line : Split(why_left_out + "\n" + table, "\r\n"))
    text += "# " + line + "\n";
  // TOML allows no control character in a comment, and a compiler's message may have some.
  RE2::GlobalReplace(&text, R"([\x00-\x08\x0b-\x1f\x7f])", " ");
  return text;
}

std::string BuildTable(const v1::Build& build) {
  std::string text = fmt::format("[[build]]\nname = {}\n", Quoted(build.name()));
  if (!build.command().empty()) text += fmt::format("command = {}\n", Quoted(build.command()));
  return text + ListLine("sources", build.sources()) + ListLine("flags", build.flags()) +
         ListLine("libraries", build.libraries());
}

std::string BenchmarkTable(const std::string& name, const StarterBuild& build,
                           const fs::path& program) {
  std::string command = ShellJoin({"./" + program.lexically_proximate(build.folder).string()});
  if (!build.folder.empty()) command = ShellJoin({"cd", build.folder}) + " && " + command;
  return fmt::format("[[benchmark]]\nname = {}\nbuild = {}\ncommand = {}\n", Quoted(name),
                     Quoted(build.build.name()), Quoted(command));
}

}  // namespace

std::map<std::string, std::string> BenchmarkNames(const Starter& starter) {
  std::map<std::string, std::string> names;
  std::set<std::string> taken;
  for (const StarterBuild& build : starter.builds) {
    for (const StarterProgram& program : build.programs) {
      std::string name = fs::path(program.path).filename();
      while (!taken.insert(name).second) name += "_";
      names[program.path] = name;
    }
  }
  return names;
}

std::string ManifestText(const std::string& name, const Starter& starter) {
  std::string text = fmt::format("name = {}\n", Quoted(name));
  if (!starter.extent.root.empty()) text += fmt::format("root = {}\n", Quoted(starter.extent.root));
  text += ListLine("files", starter.extent.paths);
  const std::map<std::string, std::string> names = BenchmarkNames(starter);
  for (const StarterBuild& build : starter.builds) {
    text += TableText(BuildTable(build.build), build.why_left_out);
    if (!build.why_left_out.empty()) continue;
    for (const StarterProgram& program : build.programs)
      text += TableText(BenchmarkTable(names.at(program.path), build, program.path),
                        program.why_left_out);
  }
  return text + (names.empty() ? kBenchmarkHint : "") + kHints;
}

}  // namespace warpwatch
