#include "lib/codegen/fatbin.h"

#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include <memory>

#include "lib/codegen/bytes.h"

namespace warpwatch {
namespace {

using namespace std::string_view_literals;

// The magic number, version 1, and the header's size. The size of the images follows.
constexpr std::string_view kFatbinStart = "\x50\xed\x55\xba\x01\x00\x10\x00"sv;
constexpr std::size_t kFatbinHeaderBytes = 16;
// The bits of ImageHeader::flags that say how an image is compressed.
constexpr std::uint64_t kLz4 = 0x2000;
constexpr std::uint64_t kZstd = 0x8000;
// Larger sizes than these are taken for damage.
constexpr std::uint64_t kMaxImageBytes = 1 << 30;
constexpr std::uint64_t kImplausibleFatbinBytes = std::uint64_t{1} << 40;

// The header before each image in a fat binary.
struct ImageHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t stored_bytes;
  // The stored size without padding.
  std::uint32_t compressed_bytes;
  std::uint32_t unused[5];
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t uncompressed_bytes;
};

using ImageVisitor = std::function<absl::Status(ImageKind, std::string_view)>;

absl::Status DamagedFatbin() { return BadInput("its GPU code is cut short or damaged"); }

absl::Status VisitImage(const ImageHeader& header, std::string_view stored,
                        const ImageVisitor& visit) {
  const auto kind = static_cast<ImageKind>(header.kind);
  if (kind != ImageKind::kPtx && kind != ImageKind::kCubin) return absl::OkStatus();
  if ((header.flags & (kLz4 | kZstd)) == 0) return visit(kind, stored);
  const std::size_t capacity = header.uncompressed_bytes;
  if (capacity > kMaxImageBytes ||
      header.compressed_bytes > std::min(stored.size(), kMaxImageBytes))
    return DamagedFatbin();
  const auto image = std::make_unique_for_overwrite<char[]>(capacity);
  std::size_t size = 0;
  if ((header.flags & kZstd) != 0) {
    size = ZSTD_decompress(image.get(), capacity, stored.data(), header.compressed_bytes);
  } else {
    size =
        LZ4_decompress_safe(stored.data(), image.get(), static_cast<int>(header.compressed_bytes),
                            static_cast<int>(capacity));
  }
  // Both libraries report an error as a negative number, which is huge as a size_t.
  if (size > capacity) return DamagedFatbin();
  return visit(kind, {image.get(), size});
}

}  // namespace

bool IsBinaryFile(std::string_view bytes) {
  // The last three are the signatures of Windows executables, COFF objects and /bigobj objects.
  return std::ranges::any_of(std::array{std::string_view(ELFMAG), kFatbinStart, "!<arch>\n"sv,
                                        "!<thin>\n"sv, "MZ\x90"sv, "\x64\x86"sv, "\0\0\xff\xff"sv},
                             [&](std::string_view start) { return bytes.starts_with(start); });
}

absl::Status VisitImages(std::string_view bytes, const ImageVisitor& visit) {
  if (const auto elf = ReadAt<Elf64_Ehdr>(bytes, 0);
      elf && bytes.starts_with(ELFMAG) && elf->e_machine == EM_CUDA) {
    return visit(ImageKind::kCubin, bytes);
  }
  for (std::size_t at = bytes.find(kFatbinStart); at != std::string_view::npos;
       at = bytes.find(kFatbinStart, at)) {
    const auto size = ReadAt<std::uint64_t>(bytes, at + kFatbinStart.size());
    at += kFatbinHeaderBytes;
    // Host code that searches for fat binaries contains the signature too, but not a valid size.
    if (!size || *size >= kImplausibleFatbinBytes) continue;
    if (*size > bytes.size() - at) return DamagedFatbin();
    std::string_view images = bytes.substr(at, *size);
    at += *size;
    while (const auto header = ReadAt<ImageHeader>(images, 0)) {
      if (header->header_bytes < sizeof(ImageHeader) || header->header_bytes > images.size() ||
          header->stored_bytes > images.size() - header->header_bytes) {
        return DamagedFatbin();
      }
      RETURN_IF_ERROR(
          VisitImage(*header, images.substr(header->header_bytes, header->stored_bytes), visit));
      images.remove_prefix(header->header_bytes + header->stored_bytes);
    }
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
