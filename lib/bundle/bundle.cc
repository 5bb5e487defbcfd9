#include "lib/bundle/bundle.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <set>

#include "lib/blobs/tree.h"
#include "lib/bundle/texts.h"
#include "lib/codegen/kernel_name.h"
#include "lib/codegen/ptx_edit.h"
#include "lib/compare/line_growth.h"
#include "lib/compare/selection.h"
#include "lib/compare/signatures.h"
#include "lib/compare/verdict.h"
#include "lib/files/locations.h"
#include "lib/report/code.h"
#include "lib/report/explanation.h"

namespace warpwatch {
namespace {

// Returns the mangled name of the module's kernel that has the readable name `wanted`, or "" if
// there is none.
absl::StatusOr<std::string> FindPtxEntry(const ByteSource& ptx, const std::string& wanted) {
  // A name must be followed by another character, so that one at the end of a chunk is not cut
  // short.
  static const LazyRE2 kEntry = {R"(\.entry\s+([\w$]+)[^\w$])", RE2::Latin1};
  constexpr std::size_t kMaxEntryBytes = 64 << 10;
  std::string found;
  std::string text;
  RETURN_IF_ERROR(ptx([&](std::string_view piece) {
    if (!found.empty()) return absl::OkStatus();
    text += piece;
    re2::StringPiece rest(text);
    for (std::string name; found.empty() && RE2::FindAndConsume(&rest, *kEntry, &name);) {
      // Static kernels of one name are told apart by a suffix, as in "k(int*) [a.cu]".
      const std::string readable = ReadableName(name);
      if (wanted == readable || wanted.starts_with(readable + " [")) found = name;
    }
    // The end of the text is kept, because it may hold the start of an entry.
    text.erase(0, text.size() - std::min<std::size_t>(rest.size(), kMaxEntryBytes));
    return absl::OkStatus();
  }));
  return found;
}

bool QuotesSourceInPtx(const v1::Side& side) {
  return std::ranges::any_of(side.calls(), [](const v1::CompilerCall& call) {
    return std::ranges::any_of(call.arguments(), [](const std::string& argument) {
      return argument == "-src-in-ptx" || argument == "--source-in-ptx";
    });
  });
}

class FileGatherer {
 public:
  FileGatherer(BundleSubject& subject, const BlobReader& read) : subject_(subject), read_(read) {}

  absl::StatusOr<ArchiveFiles> Run(bool with_source) && {
    for (BundleSide& side : subject_.sides) {
      RETURN_IF_ERROR(AddCompiled(side, with_source));
      if (with_source) RETURN_IF_ERROR(AddSource(side));
      if (!side.inputs->spec().ptxas_toolkit().empty())
        RETURN_IF_ERROR(AddShippedFile("mix-toolkits", files_));
    }
    for (const v1::CodeDiff& diff : subject_.explanation.code()) AddCode(diff);
    if (with_source) AddSourceProducts();
    RETURN_IF_ERROR(AddShippedFile("bundle/reproduce.sh", files_));
    if (with_source && subject_.inquiry.has_benchmark())
      RETURN_IF_ERROR(AddShippedFile("bundle/timer.cc", files_));
    return std::move(files_);
  }

 private:
  absl::Status AddSource(BundleSide& side) {
    const bool shared =
        subject_.sides[0].inputs->spec().snapshot() == subject_.sides[1].inputs->spec().snapshot();
    side.source = shared ? "source" : "source-" + side.name;
    for (const std::string& digest :
         {side.inputs->spec().snapshot(), subject_.inquiry.benchmark().data()}) {
      if (digest.empty()) continue;
      RETURN_IF_ERROR(ScanTree(SourceOfBlob(read_, digest), [&](const v1::TreeFile& file) {
        files_.emplace(side.source + "/" + file.path(),
                       ArchiveFile{.digest = file.digest(), .executable = file.executable()});
        return absl::OkStatus();
      }));
    }
    return absl::OkStatus();
  }

  void AddSourceProducts() {
    const v1::Explanation& explanation = subject_.explanation;
    if (!explanation.base_preprocessed().empty())
      files_["base/preprocessed.ii"] = {.digest = explanation.base_preprocessed()};
    if (!explanation.candidate_preprocessed().empty())
      files_["candidate/preprocessed.ii"] = {.digest = explanation.candidate_preprocessed()};
    if (!PatchOf(explanation).empty()) files_["workaround.patch"] = {PatchOf(explanation)};
  }

  // The base has another name for a kernel whose signature changed.
  const std::string& KernelNameIn(const BundleSide& side) const {
    const std::string& name = subject_.explanation.name();
    const v1::KernelComparison* row = FindRow(subject_.inquiry.comparison(), name);
    return row != nullptr && side.inputs == &subject_.inquiry.base() ? BaseNameOf(*row) : name;
  }

  // Adds the whole PTX module that holds the kernel, from the job's own build.
  absl::Status AddCompiled(BundleSide& side, bool with_source) {
    if (side.inputs->artifact().empty()) return absl::OkStatus();
    const v1::KernelComparison* row =
        FindRow(subject_.inquiry.comparison(), subject_.explanation.name());
    if (row != nullptr && row->origin() != v1::CODE_ORIGIN_UNSPECIFIED) return AddLoaded(side);
    Strings modules;
    RETURN_IF_ERROR(
        ScanTree(SourceOfBlob(read_, side.inputs->artifact()), [&](const v1::TreeFile& file) {
          if (file.path().starts_with("calls/") && file.path().ends_with(".ptx"))
            modules.push_back(file.digest());
          return absl::OkStatus();
        }));
    for (const std::string& digest : modules) {
      ASSIGN_OR_RETURN(side.mangled_name,
                       FindPtxEntry(SourceOfBlob(read_, digest), KernelNameIn(side)));
      if (side.mangled_name.empty()) continue;
      side.has_module = true;
      ArchiveFile& module = files_[side.name + "/module.ptx"] = {.digest = digest};
      if (with_source || !QuotesSourceInPtx(*side.outcome)) break;
      ASSIGN_OR_RETURN(std::string ptx, CollectBytes(SourceOfBlob(read_, digest)));
      module = {WithoutCommentLines(std::move(ptx))};
      break;
    }
    return absl::OkStatus();
  }

  // Adds the PTX of a kernel that was compiled at run time, if the run saw it.
  absl::Status AddLoaded(BundleSide& side) {
    const v1::Reassembly& loaded = side.inputs->loaded();
    if (loaded.artifact().empty()) return absl::OkStatus();
    std::map<fs::path, std::string> digests;
    RETURN_IF_ERROR(ScanTree(SourceOfBlob(read_, loaded.artifact()), [&](const v1::TreeFile& file) {
      if (file.path().starts_with(loaded.folder() + "/")) digests[file.path()] = file.digest();
      return absl::OkStatus();
    }));
    for (const auto& [path, digest] : digests) {
      if (path.filename() != "kernels") continue;
      ASSIGN_OR_RETURN(const std::string bytes, CollectBytes(SourceOfBlob(read_, digest)));
      v1::BuildResult launched;
      if (!launched.ParseFromString(bytes)) return Failure("a run's artifact has a corrupt module");
      for (const v1::CompiledKernel& kernel : launched.kernels()) {
        if (ReadableName(kernel.mangled_name()) != KernelNameIn(side)) continue;
        side.mangled_name = SymbolOf(kernel.mangled_name());
        const auto ptx = digests.find(path.parent_path() / "module.ptx");
        side.has_module = ptx != digests.end();
        if (side.has_module) files_[side.name + "/module.ptx"] = {.digest = ptx->second};
      }
    }
    return absl::OkStatus();
  }

  void AddCode(const v1::CodeDiff& diff) {
    const std::string ending = Lower(diff.language());
    files_[ending + ".diff"] = {RenderCodeDiff(diff, /*coloured=*/false)};
    for (const v1::DiffLine& line : diff.lines()) {
      if (line.has_base()) files_["base/kernel." + ending].bytes += line.base().text() + "\n";
      if (line.has_candidate())
        files_["candidate/kernel." + ending].bytes += line.candidate().text() + "\n";
    }
  }

  BundleSubject& subject_;
  const BlobReader& read_;
  ArchiveFiles files_;
};

void RemoveSource(v1::Explanation& explanation) {
  for (v1::Finding& finding : *explanation.mutable_findings()) finding = WithoutSource(finding);
  for (v1::BreakdownRow& line : *explanation.mutable_breakdown()->mutable_lines())
    line.clear_source();
  for (v1::Workaround& workaround : *explanation.mutable_workarounds()) workaround.clear_patch();
}

}  // namespace

absl::StatusOr<v1::Explanation> ChooseKernel(const v1::GetInvestigationResponse& investigation,
                                             const std::string& text) {
  std::map<std::pair<bool, bool>, std::vector<const v1::Explanation*>> by_preference;
  for (const v1::Explanation& kernel : investigation.kernels()) {
    const bool exact = ShortName(kernel.name()) == text || kernel.name() == text;
    if (NameHas(kernel.name(), text))
      by_preference[{exact, IsRegression(kernel.verdict())}].push_back(&kernel);
  }
  if (by_preference.empty())
    return BadInput("there is nothing to bundle. {}", fmt::join(investigation.notes(), " "));
  const std::vector<const v1::Explanation*>& best = by_preference.rbegin()->second;
  std::set<std::string> names;
  for (const v1::Explanation* kernel : best) names.insert(kernel->name());
  if (names.size() > 1 && text.empty())
    return BadInput("a bundle is for one kernel; choose with --kernel from {}",
                    fmt::join(names, "; "));
  if (names.size() > 1)
    return BadInput("a bundle is for one kernel, and \"{}\" is in {}", text,
                    fmt::join(names, "; "));
  return *best.front();
}

BundleSubject SubjectOf(const v1::GetInvestigationResponse& investigation,
                        v1::Explanation explanation) {
  const v1::Inquiry& inquiry =
      investigation.case_().inquiries(static_cast<int>(explanation.inquiry()));
  return {inquiry,
          std::move(explanation),
          {{{"base", &inquiry.base(), &inquiry.comparison().base()},
            {"candidate", &inquiry.candidate(), &inquiry.comparison().candidate()}}}};
}

ByteSource SourceOfBlob(const BlobReader& read, const std::string& digest) {
  return [&read, digest](const ByteSink& sink) {
    return read({digest}, [&](const OpenBlob& blob) { return blob.read(sink); });
  };
}

absl::Status AddShippedFile(const std::string& name, ArchiveFiles& files) {
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(SharedDataPath(name)));
  files[fs::path(name).filename()] = {.bytes = std::move(bytes),
                                      .executable = IsProgram(SharedDataPath(name))};
  return absl::OkStatus();
}

absl::StatusOr<ArchiveFiles> GatherBundle(const v1::GetInvestigationResponse& investigation,
                                          const std::string& text, bool with_source,
                                          const BlobReader& read) {
  ASSIGN_OR_RETURN(v1::Explanation explanation, ChooseKernel(investigation, text));
  if (!with_source) RemoveSource(explanation);
  BundleSubject subject = SubjectOf(investigation, std::move(explanation));
  ASSIGN_OR_RETURN(ArchiveFiles members, FileGatherer(subject, read).Run(with_source));
  members["settings.sh"] = {BundleSettings(subject)};
  // The report is added first, because its list of files includes itself.
  ArchiveFile& report = members["REPORT.md"];
  report.bytes = BundleReport(subject, PathsIn(members));
  return members;
}

}  // namespace warpwatch
