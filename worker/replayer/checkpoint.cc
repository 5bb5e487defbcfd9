#include "worker/replayer/checkpoint.h"

#include "worker/replayer/replay_error.h"
#include "worker/tracer/driver_api.h"

namespace warpwatch {
namespace {

constexpr std::size_t kChunkBytes = 256 << 10;

// Joins a transfer to the previous one if both are parts of one region, since a copy cannot span
// two allocations.
void AddTransfer(const Transfer& next, const Chunk& chunk, std::vector<Transfer>& transfers) {
  if (!transfers.empty() && chunk.address != chunk.region->address) {
    Transfer& last = transfers.back();
    if (last.to + last.bytes == next.to && last.from + last.bytes == next.from) {
      last.bytes += next.bytes;
      return;
    }
  }
  transfers.push_back(next);
}

std::size_t AlignedSize(const Chunk& chunk) {
  constexpr std::size_t kAlignment = 256;
  return (chunk.bytes + kAlignment - 1) / kAlignment * kAlignment;
}

std::size_t FreeMemory() {
  std::size_t free = 0;
  std::size_t total = 0;
  Check(Cuda().get_memory_info(&free, &total));
  return free;
}

// Managed memory is moved to the GPU at once, and not by a page fault at a time. Reading more of it
// than the GPU holds would make it thrash.
void PrefetchManagedMemory(const Device& device, const Reach& reach, CUstream stream) {
  std::size_t free = 0;
  std::size_t room = 0;
  Check(Cuda().get_memory_info(&free, &room));
  std::size_t needed = 0;
  for (const Region& region : reach.regions()) {
    if (region.kind != Region::Kind::kHost) needed += region.bytes;
  }
  if (needed > room) throw ReplayError{Obstacle::kNoRoom};
  for (const Region& region : reach.regions()) {
    // Some systems cannot prefetch, and migrate memory when a kernel starts.
    if (region.kind == Region::Kind::kManaged)
      Cuda().prefetch(region.address, region.bytes, device.ordinal(), stream);
  }
}

}  // namespace

void StartTransfers(const std::vector<Transfer>& transfers, CUstream stream) {
  for (const auto& [to, from, bytes] : transfers) Check(Cuda().copy(to, from, bytes, stream));
}

ChunkCopies::ChunkCopies(const std::vector<Chunk>& chunks, const std::vector<std::size_t>& numbers,
                         CUstream stream) {
  std::size_t bytes = 0;
  for (const std::size_t number : numbers) bytes += AlignedSize(chunks[number]);
  memory_ = DeviceMemory(bytes);
  if (memory_.address() == 0) return;
  std::vector<Transfer> transfers;
  CUdeviceptr next = memory_.address();
  for (const std::size_t number : numbers) {
    const Chunk& chunk = chunks[number];
    addresses_.emplace_hint(addresses_.end(), number, next);
    AddTransfer({next, chunk.address, chunk.bytes}, chunk, transfers);
    next += AlignedSize(chunk);
  }
  StartTransfers(transfers, stream);
}

CUdeviceptr ChunkCopies::AddressOf(std::size_t number) const {
  const auto found = addresses_.find(number);
  return found == addresses_.end() ? 0 : found->second;
}

Checkpoint::Checkpoint(const Device& device, const Reach& reach, CUstream stream)
    : device_(device), stream_(stream) {
  std::vector<std::uint64_t> table;
  for (const Region& region : reach.regions()) {
    for (CUdeviceptr address = region.address; address < region.end(); address += kChunkBytes) {
      chunks_.push_back(
          {address, std::min<std::size_t>(kChunkBytes, region.end() - address), &region});
      table.insert(table.end(), {address, chunks_.back().bytes});
    }
  }
  if (chunks_.empty()) return;
  PrefetchManagedMemory(device, reach, stream);
  table_ = DeviceMemory(table.size() * sizeof table[0]);
  results_ = DeviceMemory(chunks_.size() * sizeof(std::uint64_t));
  if (table_.address() == 0 || results_.address() == 0) throw ReplayError{Obstacle::kNoRoom};
  Check(Cuda().copy_to_device(table_.address(), table.data(), table.size() * sizeof table[0]));
  Check(Cuda().synchronize());
  hashes_ = Hashes();
  const std::vector<std::size_t> chosen = ChooseChunksToSave(reach);
  saved_ = ChunkCopies(chunks_, chosen, stream);
  if (chosen.empty() || saved_.AddressOf(chosen[0]) == 0) throw ReplayError{Obstacle::kNoRoom};
}

// Chunks that the launch is unlikely to write may take half of the free memory, which leaves room
// for copies of the outputs. The others may take most of it.
std::vector<std::size_t> Checkpoint::ChooseChunksToSave(const Reach& reach) const {
  constexpr std::size_t kUnlikely = std::numeric_limits<std::size_t>::max();
  std::vector<std::pair<std::size_t, std::size_t>> by_distance;
  for (std::size_t number = 0; number < chunks_.size(); ++number) {
    const Chunk& chunk = chunks_[number];
    const CUdeviceptr last = chunk.address + chunk.bytes - 1;
    const Pointer* owner = reach.OwnerOf(last, *chunk.region);
    std::size_t distance = owner == nullptr || owner->to_const ? kUnlikely : last - owner->address;
    if (chunk.region->kind == Region::Kind::kGlobal) distance = last - chunk.region->address;
    by_distance.emplace_back(distance, number);
  }
  std::ranges::sort(by_distance);
  const std::size_t free = FreeMemory();
  std::size_t bytes = 0;
  std::vector<std::size_t> chosen;
  for (const auto& [distance, number] : by_distance) {
    bytes += AlignedSize(chunks_[number]);
    if (bytes > (distance == kUnlikely ? free / 2 : free / 4 * 3)) break;
    chosen.push_back(number);
  }
  std::ranges::sort(chosen);
  return chosen;
}

std::vector<std::uint64_t> Checkpoint::Hashes() const {
  std::vector<std::uint64_t> hashes(chunks_.size());
  if (chunks_.empty()) return hashes;
  device_.Hash(table_.address(), results_.address(), chunks_.size(), stream_);
  Check(Cuda().synchronize());
  Check(Cuda().copy_to_host(hashes.data(), results_.address(), hashes.size() * sizeof hashes[0]));
  return hashes;
}

Changes Checkpoint::FindChanges() const {
  const std::vector<std::uint64_t> now = Hashes();
  Changes changes;
  for (std::size_t number = 0; number < now.size(); ++number) {
    if (now[number] != hashes_[number]) changes.emplace_hint(changes.end(), number, now[number]);
  }
  return changes;
}

ChunkCopies Checkpoint::Copy(const Changes& changes) const {
  std::vector<std::size_t> numbers;
  numbers.reserve(changes.size());
  for (const auto& [number, hash] : changes) numbers.push_back(number);
  return {chunks_, numbers, stream_};
}

std::vector<Transfer> Checkpoint::Undo(const Changes& changes) const {
  std::vector<Transfer> transfers;
  for (const auto& [number, hash] : changes) {
    const Chunk& chunk = chunks_[number];
    if (saved_.AddressOf(number) == 0) throw ReplayError{Obstacle::kNoRoom};
    AddTransfer({chunk.address, saved_.AddressOf(number), chunk.bytes}, chunk, transfers);
  }
  return transfers;
}

void Checkpoint::Disturb() const {
  if (!chunks_.empty())
    device_.Hash(table_.address(), results_.address(), chunks_.size(), device_.side_stream());
}

}  // namespace warpwatch
