// A program that takes 97% of the GPU's memory as one block.
#include "common.cuh"

__global__ void WritesLittle(const unsigned* in, unsigned* out) {
  out[ThreadIndex()] += in[ThreadIndex()] + 1;
}

__global__ void WritesAll(unsigned* data, size_t count, size_t stride) {
  for (size_t i = ThreadIndex() * stride; i < count; i += kCount * stride) data[i] += 1;
}

int main() {
  size_t free = 0;
  size_t total = 0;
  cudaMemGetInfo(&free, &total);
  const size_t count = free / 100 * 97 / sizeof(unsigned);
  unsigned* arena = Zeroed<unsigned>(count);
  unsigned* middle = arena + count / 2048 * 1024;
  for (int step = 0; step < kSteps; ++step) WritesLittle<<<kBlocks, kThreads>>>(arena, middle);
  WritesAll<<<kBlocks, kThreads>>>(arena, count, 1024);
  CHECK(Read(middle) == kSteps + 1);
  return Finish();
}
