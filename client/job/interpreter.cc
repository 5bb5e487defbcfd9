#include "client/job/interpreter.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "client/console/console.h"
#include "lib/files/locations.h"
#include "lib/process/process.h"

namespace warpwatch {
namespace {

// The first entry of sys.path is the current folder. An editable install is recorded as PEP 610
// says. The last line lists the installed packages that the script imports and that lack bytecode.
constexpr char kQuery[] = R"py(
import site, sys
del sys.path[0]
import importlib.metadata, importlib.util, json, os, re, urllib.parse
folders = list(sys.path)
for package in importlib.metadata.distributions():
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        folders.append(urllib.parse.unquote(urllib.parse.urlparse(origin["url"]).path))
text = open(sys.argv[1], errors="replace").read()
names = set(re.findall(r"(?m)^\s*(?:import|from) +(\w+)", text)) - set(sys.modules)
slow = [spec.name for spec in map(importlib.util.find_spec, sorted(names))
        if spec and "site-packages" in (spec.cached or "") and not os.path.exists(spec.cached)]
print("\nfound", sys.executable, site.getuserbase(), ":".join(folders), ", ".join(slow), sep="\n")
)py";

}  // namespace

absl::StatusOr<Interpreter> FindInterpreter(const fs::path& script) {
  std::optional<fs::path> program = FindProgram("python");
  if (!program) program = FindProgram("python3");
  if (!program) return BadInput("neither python nor python3 is on PATH; activate an environment");
  // The program may be a shim, such as pyenv's, that chooses by the folder and the home folder.
  const absl::StatusOr<std::string> output = OutputOf(
      {.arguments = {*program, "-B", "-c", kQuery, script}, .time_limit = absl::Minutes(1)});
  if (!output.ok())
    return BadInput("{} does not work: {}", program->string(), Message(output.status()));
  Interpreter interpreter;
  std::string user_base, searched, slow;
  if (!RE2::PartialMatch(*output, R"(\nfound\n(.+)\n(.+)\n(.+)\n?(.*))", &interpreter.program,
                         &user_base, &searched, &slow))
    return BadInput("{} is not Python 3; it printed: {}", program->string(), LastLines(*output, 1));
  if (!slow.empty()) {
    Tell(
        "There is no bytecode for {}, and a job cannot save any, so each of its processes starts "
        "slowly. To avoid that, run the script once yourself.",
        slow);
  }
  interpreter.searched_folders = Split(searched, ":");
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
