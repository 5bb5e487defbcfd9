#include "worker/build/failures.h"

#include <re2/re2.h>

#include <algorithm>

#include "lib/codegen/compiler_log.h"
#include "lib/toolkit/libraries.h"
#include "lib/toolkit/parts.h"

namespace warpwatch {
namespace {

constexpr std::size_t kShownErrorLines = 40;
constexpr std::size_t kLinesBeforeError = 4;

std::string WhyPtxIsUnsupported(const std::string& output, const std::string& arch) {
  // ptxas prints these two errors. The first names the file's PTX version and then its own.
  static const LazyRE2 kNewerVersion = {
      R"(Unsupported \.version ([\d.]+); current version is '([\d.]+)')"};
  static const LazyRE2 kNewerTarget = {
      R"(SM version specified by \.target is higher| with \.target '\w+' cannot be compiled)"};
  std::string written;
  std::string newest;
  if (RE2::PartialMatch(output, *kNewerVersion, &written, &newest)) {
    return fmt::format(
        "its PTX has .version {}, and this ptxas reads at most {}; lower the directive if the code "
        "needs nothing newer",
        written, newest);
  }
  if (RE2::PartialMatch(output, *kNewerTarget))
    return fmt::format("its PTX has a .target that rules out {}; --arch chooses another", arch);
  return "";
}

}  // namespace

std::string ErrorLines(const std::string& output) {
  // Captures the first line that has the word "error" or "fatal".
  static const LazyRE2 kErrorLine = {R"((?im)(^.*\b(?:error|fatal)\b[ :(].*$))"};
  const std::string text = WithoutResourceReports(output);
  re2::StringPiece first;
  if (!RE2::PartialMatch(text, *kErrorLine, &first)) return LastLines(text, kShownErrorLines);
  const std::string_view all = text;
  const auto error_offset = static_cast<std::size_t>(first.data() - text.data());
  return FirstLines(LastLines(all.substr(0, error_offset), kLinesBeforeError) + "\n" +
                        std::string(all.substr(error_offset)),
                    kShownErrorLines);
}

std::string WhyInputIsUnsupported(const std::string& output, const v1::Toolkit& toolkit,
                                  const std::string& arch) {
  const std::string text = ValidText(output);
  const CudaLibrary* library = FindMissingLibrary(text);
  if (library != nullptr &&
      std::ranges::count(toolkit.libraries(), library->name, &v1::Library::name) == 0) {
    return MissingLibraryMessage(toolkit.version(), library->name);
  }
  // If the toolkit has the header, the project's include path is at fault.
  const std::string header = FindMissingHeader(text);
  if (!header.empty() && !HasHeader(toolkit, header)) {
    return fmt::format(
        "toolkit {0} lacks {1}; `warpwatch toolkit add {0}` adds it, if that release "
        "has it",
        toolkit.version(), header);
  }
  return WhyPtxIsUnsupported(text, arch);
}

}  // namespace warpwatch
