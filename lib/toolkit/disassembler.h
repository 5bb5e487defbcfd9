// Disassembles cubins with the nvdisasm of any toolkit on this machine.
#pragma once

#include <stop_token>
#include <vector>

#include "lib/codegen/listing.h"
#include "lib/files/files.h"

namespace warpwatch {

class Disassembler {
 public:
  // Searches all of the machine's toolkits, because the one that built a cubin may lack nvdisasm.
  explicit Disassembler(const fs::path& home);

  // Uses the newest nvdisasm that can read the cubin. If none can, the error says how to add one.
  absl::StatusOr<Listings> Read(const fs::path& cubin, const SourceNamer& name_of,
                                const std::stop_token& stop = {}) const;
  // The same, but the result is nvdisasm's own text, which has addresses.
  absl::StatusOr<std::string> Disassemble(const fs::path& cubin, const std::stop_token& stop) const;

 private:
  // Newest first.
  std::vector<fs::path> programs_;
};

}  // namespace warpwatch
