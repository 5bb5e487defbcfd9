// Digests are SHA-256 hashes in lower-case hexadecimal. A blob is named by its digest.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "lib/files/files.h"

struct evp_md_ctx_st;

namespace warpwatch {

class Hasher {
 public:
  Hasher();
  void Add(std::string_view bytes);
  // Returns the digest. The hasher cannot be used afterwards.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string Digest(std::string_view bytes);
absl::StatusOr<std::string> DigestOfFile(const fs::path& path);
bool IsDigest(std::string_view text);

}  // namespace warpwatch
