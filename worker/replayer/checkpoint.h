// The contents of memory before a launch. Memory is divided into chunks: their hashes show which of
// them a launch changed, and only those are restored. Every method throws ReplayError.
#pragma once

#include <map>

#include "worker/replayer/device.h"
#include "worker/replayer/reach.h"

namespace warpwatch {

// The new hash of each chunk that has changed, by the chunk's number.
using Changes = std::map<std::size_t, std::uint64_t>;

struct Chunk {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  const Region* region = nullptr;
};

// A copy of some chunks in device memory.
class ChunkCopies {
 public:
  ChunkCopies() = default;
  // `numbers` are ascending. Nothing is copied if there is no room.
  ChunkCopies(const std::vector<Chunk>& chunks, const std::vector<std::size_t>& numbers,
              CUstream stream);

  // 0 if the chunk was not copied.
  CUdeviceptr AddressOf(std::size_t number) const;

 private:
  DeviceMemory memory_;
  std::map<std::size_t, CUdeviceptr> addresses_;
};

// One copy within the GPU.
struct Transfer {
  CUdeviceptr to = 0;
  CUdeviceptr from = 0;
  std::size_t bytes = 0;
};

void StartTransfers(const std::vector<Transfer>& transfers, CUstream stream);

class Checkpoint {
 public:
  // If there is no room to save everything, it saves what lies nearest to the launch's pointers.
  Checkpoint(const Device& device, const Reach& reach, CUstream stream);

  const std::vector<Chunk>& chunks() const { return chunks_; }
  const ChunkCopies& saved() const { return saved_; }

  // Waits for the GPU, and compares memory with the checkpoint.
  Changes FindChanges() const;
  // Copies the present contents of the changed chunks.
  ChunkCopies Copy(const Changes& changes) const;
  // The transfers that undo the changes. It fails if one of the chunks was not saved.
  std::vector<Transfer> Undo(const Changes& changes) const;

  // Starts work on another stream, which competes with the next launch for the GPU.
  void Disturb() const;

 private:
  std::vector<std::uint64_t> Hashes() const;
  std::vector<std::size_t> ChooseChunksToSave(const Reach& reach) const;

  const Device& device_;
  CUstream stream_;
  std::vector<Chunk> chunks_;
  // The arguments of the hash kernel.
  DeviceMemory table_;
  DeviceMemory results_;
  std::vector<std::uint64_t> hashes_;
  ChunkCopies saved_;
};

}  // namespace warpwatch
