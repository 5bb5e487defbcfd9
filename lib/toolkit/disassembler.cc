#include "lib/toolkit/disassembler.h"

#include <algorithm>
#include <map>

#include "lib/process/process.h"
#include "lib/text/version.h"
#include "lib/toolkit/probe.h"

namespace warpwatch {

Disassembler::Disassembler(const fs::path& home) {
  std::map<std::string, fs::path, OlderVersion> by_version;
  for (const fs::path& folder : ToolkitProgramFolders(home)) {
    fs::path bin = folder;
    if (IsProgram(folder / "nvcc")) bin = ProgramFolderBehind(folder / "nvcc").value_or(folder);
    const fs::path program = bin / "nvdisasm";
    if (IsProgram(program)) by_version.emplace(VersionOfTool(program).value_or(""), program);
  }
  for (const auto& [version, program] : by_version) programs_.push_back(program);
  std::ranges::reverse(programs_);
}

absl::StatusOr<Listings> Disassembler::Read(const fs::path& cubin, const SourceNamer& name_of,
                                            const std::stop_token& stop) const {
  ASSIGN_OR_RETURN(const std::string text, Disassemble(cubin, stop));
  return ReadSass(text, name_of);
}

absl::StatusOr<std::string> Disassembler::Disassemble(const fs::path& cubin,
                                                      const std::stop_token& stop) const {
  std::string error = "no toolkit here has nvdisasm";
  for (const fs::path& program : programs_) {
    std::string text;
    ASSIGN_OR_RETURN(const Exit exit,
                     Run({.arguments = {program, "--print-code", "--print-line-info-inline", cubin},
                          .environment = CleanEnvironment(),
                          .time_limit = absl::Minutes(10),
                          .on_output = [&](std::string_view piece) { text += piece; }},
                         stop));
    if (exit.ok()) return text;
    error = LastLines(text, 1);
  }
  return Failure("there is no SASS to show: {}; `warpwatch toolkit add 12.9` brings a disassembler",
                 error);
}

}  // namespace warpwatch
