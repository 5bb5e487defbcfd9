// Writes an archive as a stream, so that its size does not affect the memory that is needed.
#pragma once

#include <map>
#include <string>

#include "lib/blobs/batch.h"

namespace warpwatch {

struct ArchiveFile {
  std::string bytes;
  // If this is set, the file is that blob, and `bytes` is not used.
  std::string digest;
  bool executable = false;
};

// The keys are paths in the archive.
using ArchiveFiles = std::map<std::string, ArchiveFile>;

Strings PathsIn(const ArchiveFiles& files);

// `name` is the archive's file name. Its extension chooses the format, and the rest of it names the
// folder that holds the files.
absl::Status PackArchive(const ArchiveFiles& files, const std::string& name, const BlobReader& read,
                         const ByteSink& sink);

}  // namespace warpwatch
