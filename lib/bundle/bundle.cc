#include "lib/bundle/bundle.h"

#include <absl/time/clock.h>
#include <archive.h>
#include <archive_entry.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <set>

#include "lib/blobs/tree.h"
#include "lib/bundle/texts.h"
#include "lib/codegen/kernel_name.h"
#include "lib/compare/line_growth.h"
#include "lib/compare/selection.h"
#include "lib/compare/verdict.h"
#include "lib/files/locations.h"
#include "lib/report/code.h"

namespace warpwatch {
namespace {

struct ArchiveFile {
  std::string bytes;
  bool executable = false;
};
using ArchiveFiles = std::map<std::string, ArchiveFile>;

// An exact name is preferred to a part of a name, and then a kernel that got worse to one that did
// not.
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
  if (names.size() > 1)
    return BadInput("a bundle is for one kernel, and \"{}\" is in {}", text,
                    fmt::join(names, "; "));
  return *best.front();
}

class FileGatherer {
 public:
  FileGatherer(BundleSubject& subject, const BlobReader& read) : subject_(subject), read_(read) {}

  absl::StatusOr<ArchiveFiles> Run(bool with_source) && {
    for (BundleSide& side : subject_.sides) {
      RETURN_IF_ERROR(AddCompiled(side));
      if (with_source) RETURN_IF_ERROR(AddSource(side));
      if (!side.inputs->spec().ptxas_toolkit().empty()) RETURN_IF_ERROR(AddShipped("mix-toolkits"));
    }
    for (const v1::CodeDiff& diff : subject_.explanation.code()) AddCode(diff);
    RETURN_IF_ERROR(AddShipped("bundle/reproduce.sh"));
    if (with_source && subject_.inquiry.has_benchmark())
      RETURN_IF_ERROR(AddShipped("bundle/timer.cc"));
    return std::move(files_);
  }

 private:
  absl::StatusOr<std::string> Read(const std::string& digest) const {
    std::string bytes;
    RETURN_IF_ERROR(read_(digest, [&](std::string_view piece) {
      bytes += piece;
      return absl::OkStatus();
    }));
    return bytes;
  }

  absl::StatusOr<v1::Tree> ReadTree(const std::string& digest) const {
    if (digest.empty()) return v1::Tree();
    ASSIGN_OR_RETURN(const std::string bytes, Read(digest));
    return ParseTree(bytes);
  }

  // Adds a file that is installed with warpwatch.
  absl::Status AddShipped(const std::string& name) {
    ASSIGN_OR_RETURN(std::string bytes, ReadFile(SharedDataPath(name)));
    files_[fs::path(name).filename()] = {std::move(bytes), IsProgram(SharedDataPath(name))};
    return absl::OkStatus();
  }

  absl::Status AddSource(BundleSide& side) {
    const bool shared =
        subject_.sides[0].inputs->spec().snapshot() == subject_.sides[1].inputs->spec().snapshot();
    side.source = shared ? "source" : "source-" + side.name;
    for (const std::string& digest :
         {side.inputs->spec().snapshot(), subject_.inquiry.benchmark().data()}) {
      ASSIGN_OR_RETURN(const v1::Tree tree, ReadTree(digest));
      for (const v1::TreeFile& file : tree.files()) {
        const auto [member, is_new] =
            files_.emplace(side.source + "/" + file.path(), ArchiveFile{"", file.executable()});
        if (!is_new) continue;
        ASSIGN_OR_RETURN(member->second.bytes, Read(file.digest()));
      }
    }
    return absl::OkStatus();
  }

  // Adds the whole PTX module that holds the kernel, from the job's own build.
  absl::Status AddCompiled(BundleSide& side) {
    ASSIGN_OR_RETURN(const v1::Tree artifact, ReadTree(side.inputs->artifact()));
    static const LazyRE2 kEntry = {R"(\.entry\s+([\w$]+))"};
    for (const v1::TreeFile& file : artifact.files()) {
      if (side.has_module || !file.path().starts_with("calls/") || !file.path().ends_with(".ptx"))
        continue;
      ASSIGN_OR_RETURN(const std::string ptx, Read(file.digest()));
      re2::StringPiece rest(ptx);
      for (std::string name; !side.has_module && RE2::FindAndConsume(&rest, *kEntry, &name);) {
        const std::string& wanted = subject_.explanation.name();
        if (wanted != ReadableName(name) && !wanted.starts_with(ReadableName(name) + " ["))
          continue;
        side.mangled_name = name;
        side.has_module = true;
        files_[side.name + "/module.ptx"] = {ptx};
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

absl::Status Pack(const ArchiveFiles& members, const fs::path& path) {
  const std::string name = path.filename();
  const std::string top = name.substr(0, name.find('.', 1));
  return WriteChunks(path, [&](const ByteSink& sink) {
    struct Output {
      const ByteSink& sink;
      absl::Status status;
    } output{sink};
    const auto write = [](archive*, void* data, const void* bytes, std::size_t size) -> la_ssize_t {
      Output& into = *static_cast<Output*>(data);
      into.status.Update(into.sink({static_cast<const char*>(bytes), size}));
      return into.status.ok() ? static_cast<la_ssize_t>(size) : -1;
    };
    const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(),
                                                             archive_write_free);
    archive_write_set_format_filter_by_ext_def(writer.get(), name.c_str(), ".tar.gz");
    archive_write_set_bytes_in_last_block(writer.get(), 1);
    bool ok = archive_write_open(writer.get(), &output, nullptr, write, nullptr) == ARCHIVE_OK;
    for (const auto& [inside, member] : members) {
      const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                           archive_entry_free);
      archive_entry_set_pathname(entry.get(), fmt::format("{}/{}", top, inside).c_str());
      archive_entry_set_mode(entry.get(), AE_IFREG | (member.executable ? 0755 : 0644));
      archive_entry_set_size(entry.get(), std::ssize(member.bytes));
      archive_entry_set_mtime(entry.get(), absl::ToTimeT(absl::Now()), 0);
      ok = ok && archive_write_header(writer.get(), entry.get()) >= ARCHIVE_WARN &&
           archive_write_data(writer.get(), member.bytes.data(), member.bytes.size()) >= 0;
    }
    ok = ok && archive_write_close(writer.get()) == ARCHIVE_OK;
    RETURN_IF_ERROR(output.status);
    return ok ? absl::OkStatus() : Failure("cannot write {}", path.string());
  });
}

}  // namespace

absl::StatusOr<Strings> WriteBundle(const v1::GetInvestigationResponse& investigation,
                                    const std::string& text, bool with_source,
                                    const BlobReader& read, const fs::path& path) {
  ASSIGN_OR_RETURN(v1::Explanation explanation, ChooseKernel(investigation, text));
  const v1::Inquiry& inquiry =
      investigation.case_().inquiries(static_cast<int>(explanation.inquiry()));
  if (!with_source) {
    for (v1::Finding& finding : *explanation.mutable_findings()) finding = WithoutSource(finding);
  }
  BundleSubject subject{inquiry,
                        std::move(explanation),
                        {{{"base", &inquiry.base(), &inquiry.comparison().base()},
                          {"candidate", &inquiry.candidate(), &inquiry.comparison().candidate()}}}};
  ASSIGN_OR_RETURN(ArchiveFiles members, FileGatherer(subject, read).Run(with_source));
  members["settings.sh"] = {BundleSettings(subject)};
  ArchiveFile& report = members["REPORT.md"];
  Strings files;
  for (const auto& entry : members) files.push_back(entry.first);
  report.bytes = BundleReport(subject, files);
  RETURN_IF_ERROR(Pack(members, path));
  return files;
}

}  // namespace warpwatch
