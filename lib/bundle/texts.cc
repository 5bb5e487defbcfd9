#include "lib/bundle/texts.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include <map>

#include <re2/re2.h>
#include "lib/codegen/kernel_name.h"
#include "lib/files/files.h"
#include "lib/report/explanation.h"
#include "lib/report/kernel_details.h"
#include "lib/report/markdown.h"
#include "lib/suite/bytecode.h"
#include "lib/suite/no_build.h"
#include "lib/toolkit/libraries.h"
#include "lib/toolkit/options.h"
#include "lib/variants/differences.h"
#include "lib/variants/values.h"

namespace warpwatch {
namespace {

// Quotes the words for a shell.
template <class Words>
std::string Line(const Words& words) {
  return ShellJoin({words.begin(), words.end()});
}

// The version along the axis that the reader must supply besides the side's toolkit. It is empty if
// the toolkit's or the machine's own will do.
std::string VersionToSupply(const Axis& axis, const BundleSubject& subject,
                            const BundleSide& side) {
  const v1::Variant& variant = side.inputs->variant();
  const v1::Comparison& comparison = subject.inquiry.comparison();
  std::string version = SettingOf(axis, variant);
  if (axis.follows_toolkit && version == variant.toolkit()) return "";
  if (axis.id == AxisId::kEnvironment) return fs::path(version).stem();
  if (axis.id != AxisId::kDriver) return version;
  const bool machines_own = comparison.unpaired() ||
                            side.outcome->driver() == comparison.environment().driver().version();
  return machines_own ? "" : side.outcome->driver();
}

// The axis's name in settings.sh, and in capitals in the environment: "host_compiler".
std::string VariableOf(const Axis& axis) { return absl::StrReplaceAll(axis.name, {{" ", "_"}}); }

// The arch options that the farm really gave nvcc, by the name of the file that was compiled. The
// empty name stands for a link, and for any other call.
std::map<std::string, std::string> ArchFlags(const BundleSide& side) {
  std::map<std::string, std::string> by_file;
  for (const v1::CompilerCall& call : side.outcome->calls()) {
    std::string flags;
    Strings files;
    for (const NvccOption& option :
         GroupNvccOptions({call.arguments().begin(), call.arguments().end()})) {
      if (option.ChoosesArch() || option.Is({"-dlto"})) flags += option.Text() + " ";
      if (option.IsSourceFile()) files.push_back(fs::path(option.words.front()).filename());
    }
    if (files.empty() || by_file.empty()) by_file[""] = flags;
    for (const std::string& file : files) by_file.emplace(file, flags);
  }
  std::string arch = side.inputs->spec().arch();
  by_file.emplace("", "-arch=" + arch);
  // `nvcc -cubin` takes a single real arch, which must keep a suffix such as that of "sm_90a".
  for (const auto& [file, flags] : by_file) RE2::PartialMatch(flags, R"((sm_\d+[af]))", &arch);
  by_file.emplace("module.ptx", "-arch=" + arch);
  return by_file;
}

// A script for `bash -c`. It runs in the source's folder, and $0 is the bundle's folder.
std::string BuildScript(const BundleSide& side) {
  const v1::BuildSpec& spec = side.inputs->spec();
  const v1::Build& build = spec.build();
  if (IsNoBuild(build) && (!side.source.empty() || !side.has_module)) return "true";
  if (side.source.empty()) {
    return side.has_module
               ? fmt::format(R"(nvcc -cubin "$0"/{}/module.ptx {})", side.name, Line(build.flags()))
               : "echo 'Its PTX is not in the bundle.'; false";
  }
  Strings lines;
  for (const std::string& variable : build.environment()) {
    // As on the farm, a chosen host compiler replaces the manifest's.
    if (spec.pins_host_compiler() && RE2::PartialMatch(variable, "^(CC|CXX|CUDAHOSTCXX)="))
      continue;
    lines.push_back("export " + ShellJoin({variable}));
  }
  if (!build.prepare().empty()) lines.push_back(ShellJoin({"sh", "-c", build.prepare()}));
  if (!build.command().empty()) {
    lines.push_back(ShellJoin({"sh", "-c", build.command()}));
  } else if (side.outcome->state() == v1::SIDE_STATE_COMPILED || side.inputs->artifact().empty()) {
    for (const std::string& source : build.sources()) {
      lines.push_back(fmt::format("nvcc {} {} {}", source.ends_with(".ptx") ? "-fatbin" : "-c",
                                  ShellJoin({source}), Line(build.flags())));
    }
  } else {
    lines.push_back(fmt::format("nvcc {} -o {} {}", Line(build.sources()),
                                ShellJoin({build.name()}), Line(build.flags())));
    for (const v1::Library& library : spec.libraries())
      lines.back() += " " + ShellJoin(LinkOptions(library.name()));
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

bool CompilesAsItRuns(const BundleSubject& subject) {
  return IsNoBuild(subject.inquiry.base().spec().build()) || subject.inquiry.benchmark().jit();
}

// The options among nvcc's flags that are for ptxas, as Triton's PTXAS_OPTIONS takes them.
std::string PtxasOptionsOf(const v1::BuildSpec& spec) {
  Strings words;
  for (const NvccOption& option : GroupNvccOptions({spec.flags().begin(), spec.flags().end()})) {
    if (option.Is({"-Xptxas", "--ptxas-options"}))
      std::ranges::copy(option.Values(), std::back_inserter(words));
  }
  return fmt::to_string(fmt::join(words, " "));
}

std::string HowToReproduce(const BundleSubject& subject) {
  std::string variables;
  for (const BundleSide& side : subject.sides) {
    for (const Axis& axis : Axes()) {
      const std::string version = VersionToSupply(axis, subject, side);
      if (axis.example_path.empty() || version.empty()) continue;
      variables +=
          fmt::format("{}={}{} ", absl::AsciiStrToUpper(side.name + "_" + VariableOf(axis)),
                      axis.example_path, version);
    }
  }
  std::string text = MarkdownBlock(fmt::format("{}./reproduce.sh /path/to/cuda-{} /path/to/cuda-{}",
                                               variables, subject.sides[0].inputs->spec().toolkit(),
                                               subject.sides[1].inputs->spec().toolkit()));
  if (!subject.has_source())
    return text +
           "\nThe source is left out, so this assembles each side's PTX and prints what ptxas "
           "reports. It times nothing.\n";
  if (subject.inquiry.comparison().unpaired())
    text += "\nThe sides ran on different machines; run this on one with each driver.\n";
  if (CompilesAsItRuns(subject))
    text +=
        "\nThe program compiles as it runs. Its command is `run` in settings.sh, where the "
        "path of its interpreter may need changing.\n";
  return text +
         "\nIt needs bash, g++ and the two toolkits, with CUPTI to time the kernel. The build must "
         "take its nvcc from `PATH` or `$CUDACXX`.\n";
}

// A regular expression for the mangled name. The hashes in the names of static and anonymous
// functions depend on where they are built.
std::string PatternOf(std::string mangled) {
  // A bracket expression, such as [$], matches a special character literally.
  RE2::GlobalReplace(&mangled, R"([^\w])", "[\\0]");
  RE2::GlobalReplace(&mangled, "_[0-9a-f]{8}", "_........");
  return mangled;
}

}  // namespace

std::string EnvironmentTable(const BundleSubject& subject) {
  const v1::RunEnvironment& machine = subject.inquiry.comparison().environment();
  std::vector<Strings> rows = {{"", "base", "candidate"}};
  const auto add = [&](const std::string& what, const auto& read) {
    const Strings row = {what, read(subject.sides[0]), read(subject.sides[1])};
    if (!row[1].empty() || !row[2].empty()) rows.push_back(row);
  };
  for (const Axis& axis : Axes()) {
    add(axis.name, [&](const BundleSide& side) -> std::string {
      if (axis.decides_compilers() && !UsesToolkit(side.inputs->spec())) return "";
      if (axis.id == AxisId::kPtxas && side.inputs->spec().ptx_only())
        return "none: the driver compiles";
      return axis.used(side.inputs->spec(), *side.outcome);
    });
  }
  add("linked with", [](const BundleSide& side) {
    Strings libraries;
    for (const v1::Library& library : side.inputs->spec().libraries())
      libraries.push_back(library.name() + " " + library.version());
    return fmt::to_string(fmt::join(libraries, ", "));
  });
  for (const v1::Difference& difference : subject.inquiry.comparison().differences()) {
    if (difference.what() == kPackagesDifference)
      rows.push_back({"packages that differ", difference.from(), difference.to()});
  }
  add("arch", [](const BundleSide& side) { return side.inputs->spec().arch(); });
  add("built on", [](const BundleSide& side) {
    return side.inputs->spec().platform().os() + ", " + side.inputs->spec().platform().cpu();
  });
  add("GPU", [&](const BundleSide&) { return machine.gpu().model(); });
  add("run on", [&](const BundleSide&) { return machine.platform().os(); });
  add("timed with", [&](const BundleSide&) { return machine.cupti(); });
  add("processes", [](const BundleSide& side) {
    return side.outcome->processes() == 0 ? "" : std::to_string(side.outcome->processes());
  });
  return MarkdownTable(rows);
}

Strings Contents(const Strings& files) {
  std::map<std::string, int> entries;
  for (const std::string& file : files)
    ++entries[file.starts_with("source") ? file.substr(0, file.find('/') + 1) : file];
  Strings lines;
  for (const auto& [entry, count] : entries)
    lines.push_back(entry.ends_with('/') ? fmt::format("{} ({})", entry, Count(count, "file"))
                                         : entry);
  return lines;
}

std::string BundleReport(const BundleSubject& subject, const Strings& files) {
  v1::Explanation explanation = subject.explanation;
  for (v1::CodeDiff& diff : *explanation.mutable_code()) diff.clear_lines();
  // The figures are those of the comparison, reduced to the bundle's kernel.
  google::protobuf::RepeatedPtrField<v1::Comparison> alone;
  v1::Comparison& comparison = *alone.Add();
  comparison = subject.inquiry.comparison();
  for (v1::KernelComparison& row : std::exchange(*comparison.mutable_kernels(), {})) {
    row.clear_findings();
    if (row.name() == explanation.name()) *comparison.add_kernels() = std::move(row);
  }
  std::string text = fmt::format(
      "# {}, {} → {}\n\n{}\n\n## To reproduce\n\n{}\n## Environment\n\n{}\n## Figures\n\n{}\n## "
      "Evidence\n\n{}\n## Exact commands\n",
      MarkdownText(ShortName(explanation.name())), MarkdownText(explanation.base()),
      MarkdownText(explanation.candidate()), MarkdownText(explanation.summary()),
      HowToReproduce(subject), EnvironmentTable(subject),
      MarkdownBlock(RenderKernelDetails(alone, /*coloured=*/false)),
      MarkdownBlock(RenderExplanation(explanation, /*coloured=*/false)));
  for (const BundleSide& side : subject.sides) {
    Strings lines(side.inputs->spec().build().environment().begin(),
                  side.inputs->spec().build().environment().end());
    for (const v1::CompilerCall& call : side.outcome->calls()) {
      lines.push_back(call.folder() == "."
                          ? "nvcc " + Line(call.arguments())
                          : fmt::format("(cd {} && nvcc {})", ShellJoin({call.folder()}),
                                        Line(call.arguments())));
    }
    if (subject.inquiry.has_benchmark()) lines.push_back(subject.inquiry.benchmark().command());
    if (!side.outcome->reason().empty())
      lines.push_back(fmt::format("# {}\n{}", side.outcome->reason(),
                                  subject.has_source() ? side.outcome->output() : ""));
    text += fmt::format("\nThe {}:\n\n{}", side.name,
                        MarkdownBlock(fmt::to_string(fmt::join(lines, "\n"))));
  }
  return text + "\n## Files\n\n" + MarkdownBlock(fmt::to_string(fmt::join(Contents(files), "\n")));
}

std::string BundleSettings(const BundleSubject& subject) {
  const v1::Benchmark& benchmark = subject.inquiry.benchmark();
  std::string text = "# For reproduce.sh.\n";
  const auto set = [&](const std::string& name, const std::string& value) {
    text += fmt::format("{}={}\n", name, ShellJoin({value}));
  };
  std::string run;
  for (const auto& [name, value] :
       std::map(benchmark.environment().begin(), benchmark.environment().end())) {
    if (name == kBytecodeVariable) continue;
    run += fmt::format("export {}\n", ShellJoin({fmt::format("{}={}", name, value)}));
  }
  set("name", subject.sides[0].mangled_name.empty() ? "all kernels together"
                                                    : ShortName(subject.explanation.name()));
  set("arch", subject.inquiry.comparison().arch());
  set("run",
      subject.has_source() && subject.inquiry.has_benchmark() ? run + benchmark.command() : "");
  set("jit", CompilesAsItRuns(subject) ? "yes" : "");
  set("own_compilers", UsesToolkit(subject.inquiry.base().spec()) ? "" : "yes");
  set("check", benchmark.check().output_matches());
  Strings outputs;
  for (const v1::OutputCheck& check : benchmark.check().outputs()) outputs.push_back(check.file());
  text += fmt::format("outputs=({})\n", ShellJoin(outputs));
  for (const BundleSide& side : subject.sides) {
    const v1::BuildSpec& spec = side.inputs->spec();
    const auto set_own = [&](const std::string& name, const std::string& value) {
      set(fmt::format("{}[{}]", name, side.name), value);
    };
    text += "\n";
    set_own("toolkit", spec.toolkit());
    for (const Axis& axis : Axes()) {
      if (!axis.example_path.empty())
        set_own(VariableOf(axis), VersionToSupply(axis, subject, side));
    }
    set_own("sets_cxx", spec.pins_host_compiler() ? "yes" : "");
    set_own("kernel", PatternOf(side.mangled_name));
    set_own("flags", Line(spec.flags()));
    set_own("ptxas_options", PtxasOptionsOf(spec));
    for (const auto& [file, flags] : ArchFlags(side))
      set(fmt::format("arch_flags[{}]", ShellJoin({side.name + "/" + file})), flags);
    set_own("source", side.source);
    set_own("build", BuildScript(side));
  }
  return text;
}

}  // namespace warpwatch
