#include "lib/bundle/minimal.h"

#include "lib/blobs/tree.h"
#include "lib/bundle/bundle.h"
#include "lib/bundle/texts.h"
#include "lib/codegen/kernel_name.h"
#include "lib/report/markdown.h"

namespace warpwatch {
namespace {

constexpr char kMinimalFiles[] = R"(
| file | contents |
| --- | --- |
| `base/`, `candidate/` | The kernel alone: its PTX, its cubin, its SASS, and the command that turns the PTX into the cubin. |
| `candidate/unoptimised.cubin` | The candidate's PTX, assembled with `ptxas -O0`. It is run only if the sides' outputs differ. |
| `launch.txt`, `memory.bin` | The launch and its input. `replay.cc` describes both. |
| `replay.cc`, `run.sh` | The program that replays it, and the script that builds and runs that. |

To try another ptxas, run a side's `command` in its folder with that toolkit, and then `run.sh` again.
)";

std::string MinimalReport(const BundleSubject& subject, const MinimalBundle& bundle) {
  const v1::Explanation& explanation = subject.explanation;
  return fmt::format(
      "# {}, {} → {}\n\n{}\n\n## To reproduce\n\n{}\nIt needs any CUDA toolkit from 11.8 on, and a "
      "GPU that runs {}. On the machine below, it printed:\n\n{}\n**{}**\n\n## Environment\n\n{}\n"
      "## Files\n{}",
      MarkdownText(ShortName(explanation.name())), MarkdownText(explanation.base()),
      MarkdownText(explanation.candidate()), MarkdownText(explanation.summary()),
      MarkdownBlock("./run.sh /path/to/cuda"), MarkdownText(explanation.arch()),
      MarkdownBlock(Trim(bundle.output)), bundle.data_notice, EnvironmentTable(subject),
      kMinimalFiles);
}

}  // namespace

absl::StatusOr<MinimalBundle> GatherMinimalBundle(const v1::GetInvestigationResponse& investigation,
                                                  const BlobReader& read) {
  ASSIGN_OR_RETURN(const v1::Explanation explanation,
                   ChooseKernel(investigation, investigation.case_().kernel()));
  if (explanation.capture().empty()) {
    const std::string& error = explanation.capture_error();
    return Error(absl::StatusCode::kFailedPrecondition,
                 "there is no minimal bundle of {}: {}; a full bundle needs no capture",
                 ShortName(explanation.name()), error.empty() ? "its capture did not end" : error);
  }
  MinimalBundle bundle;
  RETURN_IF_ERROR(
      ScanTree(SourceOfBlob(read, explanation.capture()), [&](const v1::TreeFile& file) {
        bundle.files[file.path()] = {.digest = file.digest()};
        return absl::OkStatus();
      }));
  const auto text_of = [&](const std::string& name) -> absl::StatusOr<std::string> {
    if (!bundle.files.contains(name)) return Failure("the capture lacks {}", name);
    return CollectBytes(SourceOfBlob(read, bundle.files.at(name).digest));
  };
  ASSIGN_OR_RETURN(bundle.output, text_of("expected.txt"));
  ASSIGN_OR_RETURN(const std::string launch, text_of("launch.txt"));
  bundle.files.erase("expected.txt");
  bundle.data_notice =
      launch.find("\nuntracked\n") == std::string::npos
          ? "It holds the program's data: the kernel's arguments and globals, and each 4 KiB page "
            "of memory that it reads."
          : "It holds all of the program's data on the GPU, since what the kernel reads could not "
            "be tracked.";
  RETURN_IF_ERROR(AddShippedFile("bundle/replay.cc", bundle.files));
  RETURN_IF_ERROR(AddShippedFile("bundle/run.sh", bundle.files));
  bundle.files["REPORT.md"].bytes = MinimalReport(SubjectOf(investigation, explanation), bundle);
  return bundle;
}

}  // namespace warpwatch
