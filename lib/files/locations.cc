#include "lib/files/locations.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>

#include "lib/text/text.h"

namespace warpwatch {

std::string EnvironmentVariable(const char* name, std::string_view otherwise) {
  const char* value = std::getenv(name);
  return std::string(value != nullptr && *value != '\0' ? value : otherwise);
}

std::string HostName() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::string UserName() {
  const passwd* user = getpwuid(geteuid());
  return ValidText(user != nullptr ? user->pw_name : "");
}

fs::path InstallRoot() {
  // This is read only once, because after an upgrade /proc/self/exe names a deleted file.
  static const fs::path root = RealPath("/proc/self/exe").parent_path().parent_path();
  return root;
}

fs::path HelperPath(std::string_view name) { return InstallRoot() / "libexec/warpwatch" / name; }

fs::path CorpusFolder() { return SharedDataPath("corpus"); }

fs::path SharedDataPath(std::string_view name) { return InstallRoot() / "share/warpwatch" / name; }

fs::path Home() {
  const fs::path data =
      EnvironmentVariable("XDG_DATA_HOME", EnvironmentVariable("HOME", ".") + "/.local/share");
  const fs::path home =
      RealPath(EnvironmentVariable("WARPWATCH_HOME", (data / "warpwatch").string()));
  return home.has_filename() ? home : home.parent_path();
}

std::vector<fs::path> SearchPath() {
  const Strings folders = Split(EnvironmentVariable("PATH", "/usr/local/bin:/usr/bin:/bin"), ":");
  return {folders.begin(), folders.end()};
}

std::optional<fs::path> FindProgram(std::string_view name) {
  for (const fs::path& folder : SearchPath()) {
    if (IsProgram(folder / name)) return fs::absolute(folder / name);
  }
  return std::nullopt;
}

}  // namespace warpwatch
