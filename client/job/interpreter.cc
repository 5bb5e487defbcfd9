#include "client/job/interpreter.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "lib/files/locations.h"
#include "lib/process/process.h"
#include "lib/suite/bytecode.h"

namespace warpwatch {
namespace {

// The first entry of sys.path is the current folder. An editable install is recorded as PEP 610
// says.
constexpr char kQuery[] = R"py(
import site, sys
del sys.path[0]
import importlib.metadata, json, urllib.parse
folders = list(sys.path)
for package in importlib.metadata.distributions():
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        folders.append(urllib.parse.unquote(urllib.parse.urlparse(origin["url"]).path))
print("\nfound", sys.executable, site.getuserbase(), ":".join(folders), sep="\n")
)py";

}  // namespace

absl::StatusOr<Interpreter> FindInterpreter() {
  std::optional<fs::path> program = FindProgram("python");
  if (!program) program = FindProgram("python3");
  if (!program) return BadInput("neither python nor python3 is on PATH; activate an environment");
  // The program may be a shim, such as pyenv's, that chooses by the folder and the home folder.
  const absl::StatusOr<std::string> output =
      OutputOf({.arguments = {*program, "-B", "-c", kQuery}, .time_limit = absl::Minutes(1)});
  if (!output.ok())
    return BadInput("{} does not work: {}", program->string(), Message(output.status()));
  Interpreter interpreter;
  std::string user_base, searched;
  if (!RE2::PartialMatch(*output, R"(\nfound\n(.+)\n(.+)\n(.+))", &interpreter.program, &user_base,
                         &searched))
    return BadInput("{} is not Python 3; it printed: {}", program->string(), LastLines(*output, 1));
  interpreter.searched_folders = Split(searched, ":");
  if (LacksBytecode(interpreter.searched_folders))
    interpreter.variables[kBytecodeVariable] = "bytecode";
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
