#include "worker/task/view.h"

#include <re2/re2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/files/locations.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

// The length of the longest of `places` that the path is in; 0 if none.
std::size_t Depth(const fs::path& path, const std::set<fs::path>& places) {
  for (fs::path place = path;; place = place.parent_path()) {
    if (places.contains(place)) return place.native().size();
    if (!place.has_relative_path()) return 0;
  }
}

}  // namespace

bool View::Shows(const fs::path& real_path) const {
  return Depth(real_path, shared) > Depth(real_path, hidden);
}

View ViewOf(const v1::Inventory& inventory, const fs::path& home,
            const std::vector<fs::path>& more) {
  std::vector<fs::path> places = more;
  for (const std::string& name : Split("usr bin sbin lib lib32 lib64 libx32 sys", " "))
    places.emplace_back("/" + name);
  // Not all of /etc, where a token may be kept.
  for (const std::string& name : Split(
           "alternatives ca-certificates group hosts ld.so.cache ld.so.conf ld.so.conf.d localtime "
           "nsswitch.conf nvcc.profile os-release passwd pki/ca-trust pki/tls/certs resolv.conf "
           "ssl/certs",
           " ")) {
    places.emplace_back("/etc/" + name);
  }
  places.insert(places.end(), {Helper("").parent_path(), Shared("mix-toolkits"),
                               InstallRoot() / "lib", CompilersFolder(home)});
  for (const std::string& folder : Split(Variable("PATH") + ":" + Variable("LD_LIBRARY_PATH"), ":"))
    places.emplace_back(folder);
  for (const v1::Driver& driver : inventory.other_drivers()) places.emplace_back(driver.folder());
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    places.emplace_back(toolkit.root());
    for (const v1::HostCompiler& compiler : toolkit.host_compilers())
      places.push_back(RealPath(compiler.path()).parent_path().parent_path());
  }
  View view{.hidden = {RealPath(home), "/dev", "/proc", "/run", "/tmp", "/etc/warpwatch"}};
  for (const fs::path& place : places) {
    const fs::path real = RealPath(place);
    if (!place.is_absolute() || access(place.c_str(), F_OK) != 0 || view.hidden.contains(real) ||
        (real == "/" && std::ranges::count(more, place) == 0))
      continue;
    view.shared.insert({real, (place / "").lexically_normal().parent_path()});
  }
  return view;
}

void ShareNamedTemporaries(const std::string& text, View& view) {
  static const LazyRE2 kTemporary = {R"((/tmp/[\w+-][\w.+-]*))", RE2::Latin1};
  re2::StringPiece rest(text);
  for (std::string path;
       view.shared.contains("/") && RE2::FindAndConsume(&rest, *kTemporary, &path);) {
    // Those of this name hold farms' sockets.
    if (IsFolder(path) && RealPath(path) == path && !path.starts_with("/tmp/warpwatch-") &&
        !view.hidden.contains(path))
      view.shared.insert(path);
  }
}

void RemoveTraps(const fs::path& folder, const fs::path& inside, const View& view) {
  chmod(folder.c_str(), 0700);
  std::error_code error, ignored;
  std::vector<fs::path> odd;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::file_type type = entry->symlink_status(ignored).type();
    if (type == fs::file_type::directory)
      fs::permissions(*entry, fs::perms::owner_all, fs::perm_options::add, ignored);
    if (type != fs::file_type::directory && type != fs::file_type::regular) odd.push_back(*entry);
  }
  // Only now that every folder is open does a link lead where it will lead later.
  for (const fs::path& path : odd) {
    std::error_code not_a_link, unresolved;
    const fs::path target =
        fs::weakly_canonical(path.parent_path() / fs::read_symlink(path, not_a_link), unresolved);
    if (not_a_link || unresolved || (Depth(target, {folder, inside}) == 0 && !view.Shows(target)))
      fs::remove(path, ignored);
  }
  // What cannot be looked through, such as a path that is too long, cannot be trusted.
  if (error) RemoveAll(folder);
}

}  // namespace warpwatch
