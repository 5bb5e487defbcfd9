// Where warpwatch's own files are. Everything is found relative to the running program, so the
// build folder, an installation and the portable archive all work the same way.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/files/files.h"

namespace warpwatch {

// An environment variable, or `otherwise` if it is unset or empty.
std::string EnvironmentVariable(const char* name, std::string_view otherwise = "");

std::string HostName();
std::string UserName();

// The folder that holds bin/, libexec/ and share/.
fs::path InstallRoot();

// A helper program or library in libexec/warpwatch.
fs::path HelperPath(std::string_view name);

fs::path CorpusFolder();
// A file in share/warpwatch.
fs::path SharedDataPath(std::string_view name);

// $WARPWATCH_HOME, by default ~/.local/share/warpwatch.
fs::path Home();

// Where `toolkit add` puts toolkits and host compilers, and `driver add` drivers.
inline fs::path ToolkitsFolder(const fs::path& home) { return home / "toolkits"; }
inline fs::path CompilersFolder(const fs::path& home) { return home / "compilers"; }
inline fs::path DriversFolder(const fs::path& home) { return home / "drivers"; }
// This file exists while `root` is being installed, and remains if the installation is interrupted.
inline fs::path UnfinishedMarker(const fs::path& root) { return root.string() + ".unfinished"; }
// This file is rewritten after every installation, so that workers know to look again.
inline fs::path ToolkitsStamp(const fs::path& home) { return ToolkitsFolder(home) / "changed"; }

// The folders on PATH.
std::vector<fs::path> SearchPath();
// The first program on PATH that has this name.
std::optional<fs::path> FindProgram(std::string_view name);

}  // namespace warpwatch
