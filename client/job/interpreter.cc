#include "client/job/interpreter.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "lib/files/locations.h"
#include "lib/process/process.h"

namespace warpwatch {

absl::StatusOr<Interpreter> FindInterpreter() {
  std::optional<fs::path> program = FindProgram("python");
  if (!program) program = FindProgram("python3");
  if (!program) return BadInput("neither python nor python3 is on PATH; activate an environment");
  // The program may be a shim, such as pyenv's, that chooses by the folder and the home folder.
  const absl::StatusOr<std::string> output = OutputOf(
      {.arguments =
           {*program, "-B", "-c",
            R"(import site, sys; print("\nfound", sys.executable, site.getuserbase(), sep="\n"))"},
       .time_limit = absl::Minutes(1)});
  if (!output.ok())
    return BadInput("{} does not work: {}", program->string(), Message(output.status()));
  Interpreter interpreter;
  std::string user_base;
  if (!RE2::PartialMatch(*output, R"(\nfound\n(.+)\n(.+))", &interpreter.program, &user_base))
    return BadInput("{} is not Python 3; it printed: {}", program->string(), LastLines(*output, 1));
  // A run has a home folder of its own, where Python would miss what `pip install --user` added.
  interpreter.variables["PYTHONUSERBASE"] = user_base;
  for (const std::string& folder : Split(EnvironmentVariable("PYTHONPATH"), ":"))
    interpreter.module_folders.push_back(RealPath(folder));
  if (!interpreter.module_folders.empty()) {
    interpreter.variables["PYTHONPATH"] =
        fmt::to_string(fmt::join(interpreter.module_folders, ":"));
  }
  return interpreter;
}

}  // namespace warpwatch
