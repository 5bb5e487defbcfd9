// Kernels whose outputs may differ between two correct builds. None may be called wrong.
#include "common.cuh"

__global__ void Fill(float* values, int* keys) {
  const unsigned bits = Scramble(ThreadIndex(), 2);
  values[ThreadIndex()] = bits * 2.3283064e-10f;
  keys[ThreadIndex()] = bits % 1000;
}

__global__ void AtomicSlots(const int* keys, int* count, int* slots) {
  if (keys[ThreadIndex()] < 100) slots[atomicAdd(count, 1)] = ThreadIndex();
}

// One warp alone takes its slots in the same order every time.
__global__ void AtomicSlotsOfOneWarp(const int* keys, int* count, int* slots) {
  if (keys[threadIdx.x] % 2 == 0) {
    slots[atomicAdd(count, 1)] = threadIdx.x;
  } else {
    slots[atomicAdd(count, 1)] = -keys[threadIdx.x];
  }
}

__global__ void AtomicSum(const float* values, float* sum) {
  atomicAdd(sum + ThreadIndex() % 4096, values[ThreadIndex()]);
}

struct alignas(16) Padded {
  char tag;
  int key;
  short low;
};

__global__ void Padding(const int* keys, Padded* out) {
  Padded item;
  item.key = keys[ThreadIndex()];
  item.tag = item.key % 7;
  item.low = item.key * 3;
  out[ThreadIndex()] = item;
}

// The padding is written as words of a known type.
__global__ void PaddingAsWords(const int* keys, int4* out) {
  Padded items[4];
  for (int i = 0; i < 4; ++i) {
    items[i].key = keys[ThreadIndex()] + i;
    items[i].tag = i;
    items[i].low = 2 * i;
  }
  out[ThreadIndex()] = *reinterpret_cast<int4*>(&items[keys[ThreadIndex()] % 4]);
}

// The scores are equal but for rounding, so rounding decides which is the largest.
__global__ void Argmax(const float* values, int* out) {
  const float x = values[ThreadIndex()];
  float best = -1;
  for (int k = 1; k <= 16; ++k) {
    const float product = x * k;
    const float score = (product + x) / (k + 1) + (product - x * k);
    if (score <= best) continue;
    best = score;
    out[ThreadIndex()] = k;
  }
}

// Any difference in rounding grows until it is all of the result.
__global__ void Chaotic(const float* values, float* out) {
  float x = values[ThreadIndex()];
  for (int i = 0; i < 100; ++i) {
    asm("{ .reg .f32 square; mul.f32 square, %0, %0; sub.f32 %0, %0, square; }" : "+f"(x));
    x *= 3.9f;
  }
  out[ThreadIndex()] = x;
}

// Only half of the array is written before all of it is read.
__global__ void UninitialisedShared(const int* keys, int* out) {
  __shared__ int staged[2 * kThreads];
  staged[threadIdx.x] = keys[ThreadIndex()];
  __syncthreads();
  out[ThreadIndex()] = staged[2 * threadIdx.x];
}

// Only some of the array is written before all of it is copied.
__global__ void UninitialisedLocal(const int* keys, int* out) {
  int found[8];
  const int count = keys[ThreadIndex()] % 5;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if (i < count) asm volatile("st.u32 [%0], %1;" : : "l"(found + i), "r"(count + i) : "memory");
  }
  for (int i = 0; i < 8; ++i) out[8 * ThreadIndex() + i] = found[i];
}

// It relies on a warp's threads running in step, without telling the compiler.
__global__ void UnsyncedWarp(const int* keys, int* out) {
  __shared__ int staged[33];
  staged[threadIdx.x] = staged[32] = -1;
  __syncthreads();
  staged[threadIdx.x] = keys[threadIdx.x];
  out[threadIdx.x] = staged[threadIdx.x + 1];
}

// It is called with one array for both, against its promise.
__global__ void FalseRestrict(const int* __restrict__ in, int* __restrict__ out) {
  out[2 * ThreadIndex()] = ThreadIndex();
  out[2 * ThreadIndex() + 1] = in[2 * ThreadIndex()];
}

// Many threads write to each place, and the last one wins.
__global__ void LastWriter(const int* keys, int* out) { out[keys[ThreadIndex()]] = ThreadIndex(); }

// An argmax of integers, in which every thread that holds the maximum writes its index.
__global__ void TiedArgmax(const int* keys, int* out) {
  __shared__ int index;
  __syncthreads();
  if (keys[ThreadIndex()] % 50 == 49) index = threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = index;
}

int main() {
  float* values = Zeroed<float>(kCount);
  int* keys = Zeroed<int>(kCount);
  Fill<<<kBlocks, kThreads>>>(values, keys);
  AtomicSlots<<<kBlocks, kThreads>>>(keys, Zeroed<int>(1), Zeroed<int>(kCount));
  AtomicSlotsOfOneWarp<<<1, 32>>>(keys, Zeroed<int>(1), Zeroed<int>(32));
  AtomicSum<<<kBlocks, kThreads>>>(values, Zeroed<float>(4096));
  Padding<<<kBlocks, kThreads>>>(keys, Zeroed<Padded>(kCount));
  PaddingAsWords<<<kBlocks, kThreads>>>(keys, Zeroed<int4>(kCount));
  Argmax<<<kBlocks, kThreads>>>(values, Zeroed<int>(kCount));
  Chaotic<<<kBlocks, kThreads>>>(values, Zeroed<float>(kCount));
  UninitialisedShared<<<1, kThreads>>>(keys, Zeroed<int>(kCount));
  UninitialisedLocal<<<64, kThreads>>>(keys, Zeroed<int>(kCount));
  UnsyncedWarp<<<1, 32>>>(keys, Zeroed<int>(32));
  int* both = Zeroed<int>(kCount);
  FalseRestrict<<<64, kThreads>>>(both, both);
  LastWriter<<<kBlocks, kThreads>>>(keys, Zeroed<int>(1000));
  LastWriter<<<2, 64>>>(keys, Zeroed<int>(1000));
  TiedArgmax<<<1, 1024>>>(keys, Zeroed<int>(1));
  return Finish();
}
