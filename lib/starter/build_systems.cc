#include "lib/starter/build_systems.h"

#include <fmt/ranges.h>
#include <json/reader.h>

#include <algorithm>
#include <sstream>

namespace warpwatch {
namespace {

constexpr char kAllCores[] = "-j $(nproc)";
// A build has no GPU, but this gives the job's arch, such as 9.0.
constexpr char kComputeCapability[] = "$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader)";

// Whether a build option of this name turns CUDA on, as GGML_CUDA and with-cuda do.
bool IsCudaSwitch(const std::string& name) {
  return RE2::FullMatch(
             name,
             R"((?i)([a-z0-9]+[_-])?((use|enable|with|build)[_-]?)?(cuda|gpu)([_-](support|backend|enabled?))?)") &&
         !RE2::PartialMatch(name, "(?i)^(no|disable|without|static)[_-]");
}

std::string Words(const Strings& words) { return words.empty() ? "" : " " + ShellJoin(words); }

void AddIfNew(const std::string& command, Strings& commands) {
  if (std::ranges::count(commands, command) == 0) commands.push_back(command);
}

// The configure presets that are for CUDA, on Linux.
Strings CudaPresets(const fs::path& folder) {
  Json::Value root;
  std::istringstream text(SourceText(folder / "CMakePresets.json"));
  if (!Json::parseFromStream(Json::CharReaderBuilder(), text, &root, nullptr) || !root.isObject())
    return {};
  Strings names;
  for (const Json::Value& preset : root["configurePresets"]) {
    if (!preset.isObject() || preset["hidden"] == true || !preset["name"].isString()) continue;
    const std::string name = preset["name"].asString();
    if (RE2::PartialMatch(name, "(?i)cuda|nvcc") &&
        !RE2::PartialMatch(name, "(?i)debug|win|msvc|clang"))
      names.push_back(name);
  }
  return names;
}

Strings CMakeCommands(const fs::path& folder, const Strings& targets) {
  if (!IsCMakeProject(folder)) return {};
  std::string text = SourceText(folder / "CMakeLists.txt");
  for (const fs::path& file : ListFolder(folder / "cmake")) text += SourceText(file);
  std::set<std::string> cuda, extras;
  for (const std::string& name : AllMatches(text, R"((?im)^\s*\w*option\s*\(\s*(\w+))")) {
    if (IsCudaSwitch(name)) cuda.insert("-D" + name + "=ON");
    if (RE2::PartialMatch(name, "(?i)(^|_)(tests?|testing|examples?|docs?)$") &&
        !RE2::PartialMatch(name, "(?i)(^|_)(no|disable|skip)_"))
      extras.insert("-D" + name + "=OFF");
  }
  const std::string build = fmt::format(" && cmake --build build {}{}{}", kAllCores,
                                        targets.empty() ? "" : " --target", Words(targets));
  const std::string configure =
      "cmake -B build -DCMAKE_BUILD_TYPE=Release" + Words({cuda.begin(), cuda.end()});
  Strings commands;
  if (const Strings presets = CudaPresets(folder); !presets.empty())
    commands.push_back("cmake -B build --preset" + Words({presets[0]}) + build);
  // Tests often need downloads, but a library of templates has its kernels only there.
  const std::string lean =
      configure + (targets.empty() ? Words({extras.begin(), extras.end()}) : "");
  AddIfNew(lean + build, commands);
  AddIfNew(configure + build, commands);
  return commands;
}

Strings MesonCommands(const fs::path& folder, const Strings& targets) {
  if (!RE2::PartialMatch(SourceText(folder / "meson.build"), R"((?m)^\s*project\s*\()")) return {};
  const std::string text =
      SourceText(folder / "meson_options.txt") + SourceText(folder / "meson.options");
  Strings options;
  re2::StringPiece rest(text);
  static const LazyRE2 kOption = {R"(option\s*\(\s*'([\w-]+)'[^)]*?type\s*:\s*'(\w+)')"};
  for (std::string name, type; RE2::FindAndConsume(&rest, *kOption, &name, &type);) {
    if (IsCudaSwitch(name) && type == "feature") options.push_back("-D" + name + "=enabled");
    if (IsCudaSwitch(name) && type == "boolean") options.push_back("-D" + name + "=true");
  }
  return {fmt::format("meson setup build --buildtype=release{} && meson compile -C build{}",
                      Words(options), Words(targets))};
}

Strings AutotoolsCommands(const fs::path& folder, const Strings& targets) {
  std::string text = SourceText(folder / "configure.ac");
  if (text.empty() && !IsProgram(folder / "configure")) return {};
  for (const fs::path& file : ListFolder(folder / "m4")) text += SourceText(file);
  std::string options;
  for (const std::string& name : AllMatches(text, R"(AC_ARG_ENABLE\(\s*\[?([\w-]+))")) {
    if (IsCudaSwitch(name)) options += " --enable-" + name;
  }
  for (const std::string& name : AllMatches(text, R"(AC_ARG_WITH\(\s*\[?([\w-]+))")) {
    if (RE2::FullMatch(name, "cuda([_-](path|dir|prefix))?"))
      options += " --with-" + name + "=$CUDA_HOME";
  }
  const std::string rest =
      fmt::format("./configure{} && make {}{}", options, kAllCores, Words(targets));
  Strings commands;
  if (IsProgram(folder / "configure")) commands.push_back(rest);
  if (IsFile(folder / "autogen.sh")) commands.push_back("sh autogen.sh && " + rest);
  if (!text.empty()) commands.push_back("autoreconf -fi && " + rest);
  return commands;
}

Strings MakeCommands(const fs::path& folder, const Strings& targets) {
  Strings commands;
  for (const char* name :
       {"Makefile.cuda", "Makefile.gpu", "GNUmakefile", "makefile", "Makefile"}) {
    if (!IsFile(folder / name)) continue;
    const std::string text = SourceText(folder / name);
    Strings words;
    if (fs::path(name).has_extension()) words = {"-f", name};
    for (const std::string& variable :
         AllMatches(text, R"((?m)^(\w+)[ \t]*[?:]?=[ \t]*0[ \t\r]*$)")) {
      if (IsCudaSwitch(variable)) words.push_back(variable + "=1");
    }
    std::string goal = Words(targets);
    if (std::string rule;
        goal.empty() && RE2::PartialMatch(text, R"((?m)^(cuda|gpu)[ \t]*:[^=])", &rule))
      goal = " " + rule;
    AddIfNew(fmt::format("make {}{}{}", kAllCores, Words(words), goal), commands);
    // Some makefiles leave dependencies unsaid.
    AddIfNew("make" + Words(words) + goal, commands);
  }
  return commands;
}

Strings PythonCommands(const fs::path& folder, const Strings& targets) {
  if (!targets.empty()) return {};
  const std::string text = SourceText(folder / "setup.py") + SourceText(folder / "pyproject.toml");
  // PyTorch's extensions ask the GPU for its arch, and some leave CUDA out where there is none.
  const std::string variables =
      text.find("torch") == std::string::npos
          ? ""
          : fmt::format("FORCE_CUDA=1 TORCH_CUDA_ARCH_LIST={} ", kComputeCapability);
  Strings commands;
  if (IsFile(folder / "setup.py"))
    commands.push_back(variables + "python3 setup.py build_ext --inplace");
  if (text.find("[build-system]") != std::string::npos)
    commands.push_back(
        variables +
        "python3 -m pip install --no-build-isolation --no-deps --no-index --target build/site .");
  return commands;
}

constexpr BuildSystem kBuildSystems[] = {{"CMake", CMakeCommands},
                                         {"Meson", MesonCommands},
                                         {"Autotools", AutotoolsCommands},
                                         {"Make", MakeCommands},
                                         {"Python's build", PythonCommands}};

}  // namespace

std::span<const BuildSystem> BuildSystems() { return kBuildSystems; }

bool IsCMakeProject(const fs::path& folder) {
  return RE2::PartialMatch(SourceText(folder / "CMakeLists.txt"),
                           R"((?im)^\s*(project|cmake_minimum_required)\s*\()");
}

Strings CMakeTargetsIn(const fs::path& folder) {
  return AllMatches(SourceText(folder / "CMakeLists.txt"),
                    R"((?im)^[ \t]*(?:cuda_)?add_(?:executable|library)\s*\(\s*([\w.+-]+)[\s)])");
}

}  // namespace warpwatch
