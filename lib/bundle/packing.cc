#include "lib/bundle/packing.h"

#include <absl/time/clock.h>
#include <archive.h>
#include <archive_entry.h>

#include <memory>
#include <vector>

namespace warpwatch {
namespace {

class ArchiveWriter {
 public:
  ArchiveWriter(const std::string& name, const ByteSink& sink)
      : name_(name), top_folder_(name.substr(0, name.find('.', 1))), sink_(sink) {}

  // Freeing an unfinished archive pads its last file and completes it, unless the sink has failed.
  // archive_write_fail prevents that, but leaks buffers, so it is used only where it is needed.
  ~ArchiveWriter() {
    if (sink_status_.ok()) archive_write_fail(archive_.get());
  }

  absl::Status Open() {
    constexpr int kBlockBytes = 256 << 10;
    archive_write_set_format_filter_by_ext_def(archive_.get(), name_.c_str(), ".tar.gz");
    // xz needs 32 MiB of memory at this level, and 94 MiB at its default. Other formats ignore
    // this.
    archive_write_set_filter_option(archive_.get(), "xz", "compression-level", "3");
    archive_write_set_bytes_per_block(archive_.get(), kBlockBytes);
    // The last block is not padded.
    archive_write_set_bytes_in_last_block(archive_.get(), 1);
    return Check(archive_write_open(archive_.get(), this, nullptr, OnOutput, nullptr));
  }

  absl::Status Add(const std::string& path, bool executable, std::int64_t size,
                   const ByteSource& source) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), fmt::format("{}/{}", top_folder_, path).c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | (executable ? 0755 : 0644));
    archive_entry_set_size(entry.get(), size);
    archive_entry_set_mtime(entry.get(), absl::ToTimeT(absl::Now()), /*nanoseconds=*/0);
    RETURN_IF_ERROR(Check(archive_write_header(archive_.get(), entry.get())));
    return source([&](std::string_view piece) {
      return Check(archive_write_data(archive_.get(), piece.data(), piece.size()));
    });
  }

  absl::Status Close() { return Check(archive_write_close(archive_.get())); }

 private:
  static la_ssize_t OnOutput(archive*, void* writer, const void* bytes, std::size_t size) {
    ArchiveWriter& self = *static_cast<ArchiveWriter*>(writer);
    if (self.sink_status_.ok())
      self.sink_status_ = self.sink_({static_cast<const char*>(bytes), size});
    return self.sink_status_.ok() ? static_cast<la_ssize_t>(size) : -1;
  }

  // `result` is what a function of libarchive returned. A warning, such as one about a name that
  // the locale cannot represent, is no failure.
  absl::Status Check(la_ssize_t result) const {
    RETURN_IF_ERROR(sink_status_);
    if (result >= ARCHIVE_WARN) return absl::OkStatus();
    const char* cause = archive_error_string(archive_.get());
    return Failure("cannot write {}: {}", name_, cause != nullptr ? cause : "libarchive failed");
  }

  const std::string name_;
  const std::string top_folder_;
  const ByteSink& sink_;
  absl::Status sink_status_;
  const std::unique_ptr<archive, int (*)(archive*)> archive_{archive_write_new(),
                                                             archive_write_free};
};

// An archive needs a file's size before its bytes. If the size is unknown, this reads the blob to
// count them.
absl::StatusOr<std::int64_t> SizeOfBlob(const OpenBlob& blob) {
  if (blob.size_bytes) return *blob.size_bytes;
  std::int64_t size = 0;
  RETURN_IF_ERROR(blob.read([&](std::string_view piece) {
    size += std::ssize(piece);
    return absl::OkStatus();
  }));
  return size;
}

}  // namespace

Strings PathsIn(const ArchiveFiles& files) {
  Strings paths;
  for (const auto& [path, file] : files) paths.push_back(path);
  return paths;
}

absl::Status PackArchive(const ArchiveFiles& files, const std::string& name, const BlobReader& read,
                         const ByteSink& sink) {
  ArchiveWriter writer(name, sink);
  RETURN_IF_ERROR(writer.Open());
  Strings digests;
  std::vector<const ArchiveFiles::value_type*> stored_files;
  for (const auto& entry : files) {
    const auto& [path, file] = entry;
    if (file.digest.empty()) {
      RETURN_IF_ERROR(
          writer.Add(path, file.executable, std::ssize(file.bytes), SourceOf(file.bytes)));
    } else {
      digests.push_back(file.digest);
      stored_files.push_back(&entry);
    }
  }
  std::size_t next = 0;
  RETURN_IF_ERROR(read(digests, [&](const OpenBlob& blob) {
    const auto& [path, file] = *stored_files.at(next++);
    ASSIGN_OR_RETURN(const std::int64_t size, SizeOfBlob(blob));
    return writer.Add(path, file.executable, size, blob.read);
  }));
  return writer.Close();
}

}  // namespace warpwatch
