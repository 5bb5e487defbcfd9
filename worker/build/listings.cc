#include "worker/build/listings.h"

#include <absl/strings/str_split.h>

#include <set>

#include "lib/blobs/digest.h"
#include "lib/codegen/cubin.h"
#include "lib/codegen/kernel_name.h"
#include "lib/files/locations.h"
#include "lib/toolkit/disassembler.h"
#include "worker/task/sandbox.h"

namespace warpwatch {
namespace {

// An instruction's place has the form "file:line".
void AddSourceLines(const fs::path& source, v1::KernelListing& listing) {
  std::set<std::string> places;
  for (const Listing* code : {&listing.sass(), &listing.ptx()}) {
    for (const v1::Instruction& instruction : *code) places.insert(instruction.place());
  }
  places.erase("");
  std::map<std::string, Strings> files;
  for (const std::string& place : places) {
    const std::string name = place.substr(0, place.rfind(':'));
    if (!files.contains(name))
      files[name] = absl::StrSplit(ReadFile(source / name).value_or(""), '\n');
    const auto number =
        static_cast<std::size_t>(ParseNumber(place.substr(name.size() + 1)).value_or(0));
    if (number == 0 || number > files[name].size()) continue;
    v1::SourceLine& line = *listing.add_lines();
    line.set_place(place);
    line.set_text(FirstLines(Trim(files[name][number - 1]), 1));
  }
}

// nvcc keeps the input of its device compiler beside the PTX that it made of it.
absl::Status AddPreprocessedSource(fs::path ptx, v1::KernelListing& listing, FileMap& artifact) {
  const fs::path file = ptx.replace_extension(".cpp1.ii");
  if (!IsFile(file)) return absl::OkStatus();
  ASSIGN_OR_RETURN(*listing.mutable_preprocessed(), DigestOfFile(file));
  artifact["preprocessed/" + listing.preprocessed()] = file;
  return absl::OkStatus();
}

}  // namespace

absl::Status AddListings(const v1::BuildSpec& spec, FileMap& artifact, const TaskContext& place,
                         v1::BuildResult& result) {
  if (spec.listed_kernels().empty()) return absl::OkStatus();
  place.attempt.SetProgress("disassembling");
  const fs::path source = RealPath(place.folder / "source");
  const fs::path inside = place.sandbox.Inside("source");
  // Only files inside the snapshot are named, so that no other file's lines can be quoted.
  const SourceNamer name_of = [&](const std::string& path) {
    const std::string name = (inside / path).lexically_normal().lexically_relative(inside);
    const bool in_snapshot =
        IsTreePath(name) && RealPath(source / name).string().starts_with(source.string());
    return in_snapshot ? name : "";
  };
  std::map<std::string, v1::KernelListing> listings;
  for (const std::string& name : spec.listed_kernels()) listings[name].set_name(name);
  const auto wanted = [&](const auto& entry) {
    return listings.contains(ReadableName(entry.first));
  };

  const Disassembler disassembler(Home());
  // The files are read in the order of the calls, so that linked code replaces what was compiled
  // separately.
  std::vector<fs::path> files;
  for (const auto& [name, file] : artifact) {
    if (name.starts_with("calls/")) files.push_back(file);
  }
  std::ranges::stable_sort(files, {}, [](const fs::path& file) {
    return ParseNumber(file.parent_path().filename().string());
  });
  for (const fs::path& file : files) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
    if (file.extension() == ".ptx") {
      for (const auto& entry : ReadPtx(bytes, name_of)) {
        if (!wanted(entry)) continue;
        v1::KernelListing& listing = listings[ReadableName(entry.first)];
        *listing.mutable_ptx() = entry.second;
        RETURN_IF_ERROR(AddPreprocessedSource(file, listing, artifact));
      }
      continue;
    }
    const auto kernels = ReadCubin(bytes);
    if (!kernels.ok() || std::ranges::none_of(*kernels, wanted)) continue;
    const auto sass = disassembler.Read(file, name_of, place.attempt.stop_token());
    if (absl::IsCancelled(sass.status())) return sass.status();
    if (!sass.ok()) place.attempt.Log(Message(sass.status()) + "\n");
    for (const auto& entry : sass.value_or(Listings())) {
      if (wanted(entry)) *listings[ReadableName(entry.first)].mutable_sass() = entry.second;
    }
  }
  for (auto& [name, listing] : listings) {
    AddSourceLines(source, listing);
    *result.add_listings() = std::move(listing);
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
