#include "worker/task/view.h"

#include <re2/re2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/files/locations.h"
#include "lib/text/text.h"
#include "lib/toolkit/probe.h"

namespace warpwatch {
namespace {

// Returns the length of the longest of `folders` that is or contains `path`, or 0 if there is none.
std::size_t LongestAncestorLength(const fs::path& path, const std::set<fs::path>& folders) {
  for (fs::path ancestor = path;; ancestor = ancestor.parent_path()) {
    if (folders.contains(ancestor)) return ancestor.native().size();
    if (!ancestor.has_relative_path()) return 0;
  }
}

}  // namespace

bool FilesystemView::IsVisible(const fs::path& real_path) const {
  return LongestAncestorLength(real_path, shared) > LongestAncestorLength(real_path, hidden);
}

FilesystemView MakeFilesystemView(const v1::Inventory& inventory, const fs::path& home,
                                  const std::vector<fs::path>& extra_paths) {
  std::vector<fs::path> paths = extra_paths;
  for (const std::string& name : Split("usr bin sbin lib lib32 lib64 libx32 sys", " "))
    paths.emplace_back("/" + name);
  // The rest of /etc is not shared, because it may hold a token.
  for (const std::string& name : Split(
           "alternatives ca-certificates group hosts ld.so.cache ld.so.conf ld.so.conf.d localtime "
           "nsswitch.conf nvcc.profile os-release passwd pki/ca-trust pki/tls/certs resolv.conf "
           "ssl/certs",
           " ")) {
    paths.emplace_back("/etc/" + name);
  }
  paths.insert(paths.end(), {HelperPath("").parent_path(), SharedDataPath("mix-toolkits"),
                             InstallRoot() / "lib", CompilersFolder(home)});
  for (const std::string& folder :
       Split(EnvironmentVariable("PATH") + ":" + EnvironmentVariable("LD_LIBRARY_PATH"), ":"))
    paths.emplace_back(folder);
  for (const v1::Driver& driver : inventory.other_drivers()) paths.emplace_back(driver.folder());
  if (!inventory.profiler().empty())
    paths.insert(paths.end(), {fs::path(inventory.profiler()).parent_path(), kProfilerReleases});
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    paths.emplace_back(toolkit.root());
    for (const v1::HostCompiler& compiler : toolkit.host_compilers())
      paths.push_back(RealPath(compiler.path()).parent_path().parent_path());
  }
  FilesystemView view{
      .hidden = {RealPath(home), "/dev", "/proc", "/run", "/tmp", "/etc/warpwatch"}};
  for (const fs::path& path : paths) {
    const fs::path real = RealPath(path);
    const bool exists = path.is_absolute() && access(path.c_str(), F_OK) == 0;
    if (!exists || view.hidden.contains(real)) continue;
    // The root is shared only on request, never because it is on PATH or is a compiler's prefix.
    if (real == "/" && std::ranges::count(extra_paths, path) == 0) continue;
    // The path may pass through links, so it is shared both as written and as resolved.
    const fs::path without_trailing_slash = (path / "").lexically_normal().parent_path();
    view.shared.insert({real, without_trailing_slash});
  }
  return view;
}

void ShareMentionedTmpFolders(const std::string& text, FilesystemView& view) {
  // Matches /tmp/NAME, where NAME does not start with a dot.
  static const LazyRE2 kTmpPath = {R"((/tmp/[\w+-][\w.+-]*))", RE2::Latin1};
  if (!view.shared.contains("/")) return;
  re2::StringPiece rest(text);
  std::string path;
  while (RE2::FindAndConsume(&rest, *kTmpPath, &path)) {
    const bool holds_farm_sockets = path.starts_with("/tmp/warpwatch-");
    if (holds_farm_sockets || view.hidden.contains(path)) continue;
    if (IsFolder(path) && RealPath(path) == path) view.shared.insert(path);
  }
}

void RemoveUnsafeEntries(const fs::path& folder, const fs::path& sandbox_path,
                         const FilesystemView& view) {
  chmod(folder.c_str(), 0700);
  std::error_code error;
  std::error_code ignored;
  std::vector<fs::path> special_files;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::file_type type = entry->symlink_status(ignored).type();
    if (type == fs::file_type::directory)
      fs::permissions(*entry, fs::perms::owner_all, fs::perm_options::add, ignored);
    if (type != fs::file_type::directory && type != fs::file_type::regular)
      special_files.push_back(*entry);
  }
  // Links are resolved in a second pass, because a folder without permissions would hide their
  // true targets.
  for (const fs::path& path : special_files) {
    std::error_code not_a_link;
    std::error_code unresolved;
    const fs::path target =
        fs::weakly_canonical(path.parent_path() / fs::read_symlink(path, not_a_link), unresolved);
    const bool target_is_visible =
        LongestAncestorLength(target, {folder, sandbox_path}) > 0 || view.IsVisible(target);
    if (not_a_link || unresolved || !target_is_visible) fs::remove(path, ignored);
  }
  // A folder that cannot be fully scanned, for example because a path is too long, is unsafe.
  if (error) RemoveAll(folder);
}

}  // namespace warpwatch
