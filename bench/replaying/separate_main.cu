// A kernel that calls a function, and uses a global, of another file.
#include "common.cuh"

extern __device__ unsigned Advance(unsigned value);
void SetStep(unsigned step);
void Double(unsigned* data);

__global__ void Step(unsigned* data) { data[ThreadIndex()] = Advance(data[ThreadIndex()]); }

int main() {
  unsigned* data = Zeroed<unsigned>(kCount);
  SetStep(3);
  for (int step = 0; step < kSteps; ++step) Step<<<kBlocks, kThreads>>>(data);
  Double(data);
  CHECK(Read(data) == 6 * kSteps);
  return Finish();
}
