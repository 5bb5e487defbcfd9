#include "client/diff/binary_collector.h"

#include <re2/re2.h>

#include "lib/codegen/fatbin.h"
#include "lib/files/files.h"

namespace warpwatch {
namespace {

// "libblas" for "lib/libblas-1a2b3c4d.so.12.4".
std::string LastingName(const std::string& path) {
  std::string name = ValidText(fs::path(path).filename().string());
  RE2::Replace(&name, R"((-[0-9a-f]{8})?\..*$)", "");
  return name;
}

// Kernels of one name are told apart by their `source`, which thus names the binary.
void AddKernelsOf(std::map<std::string, KernelsByArch> binaries,
                  const std::set<std::string>& left_out, KernelsByArch& all) {
  for (auto& [binary, builds] : binaries) {
    for (auto& [arch, build] : builds) {
      for (v1::CompiledKernel& kernel : *build.mutable_kernels()) {
        if (left_out.contains(kernel.mangled_name())) continue;
        kernel.set_source(binary + " " + kernel.source());
        *all[arch].add_kernels() = std::move(kernel);
      }
    }
  }
}

}  // namespace

absl::Status BinaryCollector::Add(const std::string& name, std::string bytes) {
  absl::StatusOr<KernelsByArch> builds = ReadCompiledFile(bytes, facts_);
  if (!builds.ok()) {
    // Most binaries just have no kernels. One whose GPU code cannot be read must not be skipped.
    const absl::Status readable =
        VisitImages(bytes, [](ImageKind, std::string_view) { return absl::OkStatus(); });
    return readable.ok() ? readable : BadInput("{}: {}", name, Message(readable));
  }
  const bool is_unlinked = RE2::PartialMatch(name, R"(\.(o|obj|a|lib)$)");
  MergeKernels(*std::move(builds), (is_unlinked ? unlinked_ : linked_)[LastingName(name)]);
  binaries_.insert(is_unlinked ? binaries_.begin() : binaries_.end(), std::move(bytes));
  return absl::OkStatus();
}

std::optional<Operand> BinaryCollector::Finish(const std::string& label) {
  if (binaries_.empty()) return std::nullopt;
  CompiledFile file{label, {}, std::move(facts_)};
  AddKernelsOf(std::move(linked_), {}, file.builds);
  std::set<std::string> linked;
  for (const auto& [arch, build] : file.builds) {
    for (const v1::CompiledKernel& kernel : build.kernels()) linked.insert(kernel.mangled_name());
  }
  AddKernelsOf(std::move(unlinked_), linked, file.builds);
  return Operand{std::nullopt, std::move(file), std::move(binaries_)};
}

}  // namespace warpwatch
