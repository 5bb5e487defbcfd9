// An archive for a bug report, with all that is needed to reproduce one result.
#pragma once

#include "lib/bundle/packing.h"
#include "lib/bundle/subject.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

// The kernel that has `text` in its name. An exact name is preferred to a part of a name, and then
// a kernel that got worse to one that did not.
absl::StatusOr<v1::Explanation> ChooseKernel(const v1::GetInvestigationResponse& investigation,
                                             const std::string& text);

// The result refers to the investigation's case.
BundleSubject SubjectOf(const v1::GetInvestigationResponse& investigation,
                        v1::Explanation explanation);

// `read` must outlive the source.
ByteSource SourceOfBlob(const BlobReader& read, const std::string& digest);

// Adds a file that is installed with warpwatch, without its folder.
absl::Status AddShippedFile(const std::string& name, ArchiveFiles& files);

// Returns the files of the bundle of the kernel that has `text` in its name, for PackArchive. The
// investigation must include its code and its case.
absl::StatusOr<ArchiveFiles> GatherBundle(const v1::GetInvestigationResponse& investigation,
                                          const std::string& text, bool with_source,
                                          const BlobReader& read);

}  // namespace warpwatch
