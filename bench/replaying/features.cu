// Kernels that replay must be able to time, each of which uses one feature of CUDA.
#include <cooperative_groups.h>

#include <thread>

#include "common.cuh"

namespace cg = cooperative_groups;

__constant__ unsigned weights[4];
__device__ unsigned history[kCount];
__managed__ unsigned managed_step;

template <int kTag>
__global__ void InPlace(unsigned* data) {
  data[ThreadIndex()] += 1;
}

__global__ void Globals(unsigned* out) {
  static __device__ unsigned calls;
  const int i = ThreadIndex();
  history[i] += weights[i % 4] + managed_step;
  if (i == 0) out[0] = ++calls;
  if (i == 1) out[1] = history[i];
}

struct Indirect {
  int step;
  unsigned** tables;
};

namespace {
__global__ void ThroughPointers(Indirect indirect) {
  indirect.tables[1][ThreadIndex()] += indirect.step;
}
}  // namespace

__global__ void Textured(cudaTextureObject_t texture, unsigned* out) {
  out[ThreadIndex()] += tex1Dfetch<unsigned>(texture, ThreadIndex());
}

__global__ void MuchShared(unsigned* data, int words) {
  extern __shared__ unsigned staged[];
  for (int i = threadIdx.x; i < words; i += blockDim.x) staged[i] = i;
  __syncthreads();
  data[ThreadIndex()] += staged[words - 1];
}

__global__ void Cooperative(unsigned* data) {
  const int threads = gridDim.x * blockDim.x;
  const unsigned neighbour = data[(ThreadIndex() + kThreads) % threads];
  cg::this_grid().sync();
  data[ThreadIndex()] = neighbour + 1;
}

__global__ void Clustered(unsigned* data) {
#if __CUDA_ARCH__ >= 900
  data[ThreadIndex()] += cg::this_cluster().num_blocks();
#endif
}

// Its launches have one shape, and very different amounts of work.
__global__ void Uneven(unsigned* data, int rounds) {
  data[ThreadIndex()] = Scramble(data[ThreadIndex()], rounds);
}

template <int kTag>
void CountUp(unsigned* data, int blocks, cudaStream_t stream = nullptr) {
  cudaMemsetAsync(data, 0, blocks * kThreads * sizeof(unsigned), stream);
  for (int step = 0; step < kSteps; ++step) InPlace<kTag><<<blocks, kThreads, 0, stream>>>(data);
  CHECK(Read(data + 7) == kSteps);
}

void UseKindsOfMemory() {
  CountUp<0>(Zeroed<unsigned>(kCount), kBlocks);
  unsigned* data = nullptr;
  cudaMallocManaged(&data, kCount * sizeof(unsigned));
  CountUp<1>(data, kBlocks);
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaMallocAsync(&data, kCount * sizeof(unsigned), stream);
  CountUp<2>(data, kBlocks, stream);
  cudaFreeAsync(data, stream);
  cudaMallocHost(&data, kCount * sizeof(unsigned));
  CountUp<3>(data, 256);
  std::thread other([] { CountUp<4>(Zeroed<unsigned>(kCount), kBlocks, cudaStreamPerThread); });
  other.join();
}

void UseGlobals() {
  const unsigned values[4] = {1, 2, 3, 4};
  cudaMemcpyToSymbol(weights, values, sizeof values);
  managed_step = 5;
  unsigned* out = Zeroed<unsigned>(2);
  for (int step = 0; step < kSteps; ++step) Globals<<<kBlocks, kThreads>>>(out);
  CHECK(Read(out) == kSteps && Read(out + 1) == 7 * kSteps);
}

void UsePointersAndTextures() {
  unsigned* tables[2] = {nullptr, Zeroed<unsigned>(kCount)};
  const Indirect indirect{3, Zeroed<unsigned*>(2)};
  cudaMemcpy(indirect.tables, tables, sizeof tables, cudaMemcpyHostToDevice);
  for (int step = 0; step < kSteps; ++step) ThroughPointers<<<kBlocks, kThreads>>>(indirect);
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {tables[1], cudaCreateChannelDesc<unsigned>(), kCount * sizeof(unsigned)};
  const cudaTextureDesc reading{};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &reading, nullptr);
  unsigned* out = Zeroed<unsigned>(kCount);
  for (int step = 0; step < kSteps; ++step) Textured<<<kBlocks, kThreads>>>(texture, out);
  CHECK(Read(out + 9) == 3 * kSteps * kSteps);
}

void UseLaunchAttributes() {
  constexpr int kWords = 16 << 10;
  unsigned* data = Zeroed<unsigned>(kCount);
  cudaFuncSetAttribute(MuchShared, cudaFuncAttributeMaxDynamicSharedMemorySize, 4 * kWords);
  for (int step = 0; step < kSteps; ++step)
    MuchShared<<<kBlocks, kThreads, 4 * kWords>>>(data, kWords);
  CHECK(Read(data) == kSteps * (kWords - 1));

  data = Zeroed<unsigned>(kCount);
  void* arguments[] = {&data};
  for (int step = 0; step < kSteps; ++step)
    cudaLaunchCooperativeKernel(reinterpret_cast<void*>(Cooperative), 32, kThreads, arguments);
  CHECK(Read(data) == kSteps);

  int has_clusters = 0;
  cudaDeviceGetAttribute(&has_clusters, cudaDevAttrClusterLaunch, 0);
  if (!has_clusters) return;
  data = Zeroed<unsigned>(kCount);
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {4, 1, 1};
  const cudaLaunchConfig_t config{kBlocks, kThreads, 0, nullptr, &cluster, 1};
  for (int step = 0; step < kSteps; ++step) cudaLaunchKernelEx(&config, Clustered, data);
  CHECK(Read(data) == 4 * kSteps);
}

void UseUnevenLaunches() {
  unsigned* data = Zeroed<unsigned>(kCount);
  int total = 0;
  for (int step = 0; step < 40; ++step) {
    const int rounds = 1 << step % 10;
    Uneven<<<kBlocks, kThreads>>>(data, rounds);
    total += rounds;
  }
  CHECK(Read(data) == Scramble(0, total));
}

int main() {
  UseKindsOfMemory();
  UseGlobals();
  UsePointersAndTextures();
  UseLaunchAttributes();
  cudaDeviceReset();
  UseUnevenLaunches();
  return Finish();
}
