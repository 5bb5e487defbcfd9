// All-pairs gravitational accelerations in single precision, once straight from global memory and
// once through tiles in shared memory.
//
// Each kernel is one short arithmetic loop, so it is sensitive to unrolling, instruction
// scheduling, FMA contraction and the code around the reciprocal square root.

#include "harness.cuh"

constexpr int kBlockSize = 256;
constexpr int kBodies = 256 * kBlockSize;
constexpr int kLaunches = 16;
constexpr float kSofteningSquared = 1e-3f;

struct alignas(16) Body {
  float x, y, z, mass;
};

__device__ inline void AddPull(const Body self, const Body other, float3& acceleration) {
  const float dx = other.x - self.x;
  const float dy = other.y - self.y;
  const float dz = other.z - self.z;
  const float inverse_distance = rsqrtf(kSofteningSquared + dx * dx + dy * dy + dz * dz);
  const float strength = other.mass * inverse_distance * inverse_distance * inverse_distance;
  acceleration.x += strength * dx;
  acceleration.y += strength * dy;
  acceleration.z += strength * dz;
}

// Both kernels need one thread per body and a `count` that is a multiple of kBlockSize.
__global__ void NbodyNaive(const Body* bodies, int count, float3* accelerations) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const Body self = bodies[index];
  float3 acceleration = {};
  for (int other = 0; other < count; ++other) AddPull(self, bodies[other], acceleration);
  accelerations[index] = acceleration;
}

__global__ void NbodyTiled(const Body* bodies, int count, float3* accelerations) {
  __shared__ Body tile[kBlockSize];
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const Body self = bodies[index];
  float3 acceleration = {};
  for (int first = 0; first < count; first += kBlockSize) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
    for (int other = 0; other < kBlockSize; ++other) AddPull(self, tile[other], acceleration);
    __syncthreads();
  }
  accelerations[index] = acceleration;
}

namespace {

// Errors are relative to the summed magnitudes of the forces on a body, because forces can cancel.
// Rounding in n float additions grows like sqrt(n) * 2^-24, which is 1.5e-5 here. A lost tile
// would cost about 1e-3.
constexpr double kTolerance = 2e-5;

// A prime, so that the checked bodies fall on different threads of their blocks.
constexpr int kSampleStride = 509;

std::vector<Body> MakeBodies() {
  corpus::Random random(1);
  std::vector<Body> bodies(kBodies);
  for (Body& body : bodies) {
    body.x = random.Uniform(-1, 1);
    body.y = random.Uniform(-1, 1);
    body.z = random.Uniform(-1, 1);
    body.mass = random.Uniform(0.5, 1.5) / kBodies;
  }
  return bodies;
}

struct Reference {
  double x = 0, y = 0, z = 0;
  double summed_size = 0;
};

Reference AccelerationOnCpu(const Body& self, const std::vector<Body>& bodies) {
  Reference sum;
  for (const Body& other : bodies) {
    const double dx = double{other.x} - self.x;
    const double dy = double{other.y} - self.y;
    const double dz = double{other.z} - self.z;
    const double distance = std::sqrt(kSofteningSquared + dx * dx + dy * dy + dz * dz);
    const double strength = other.mass / (distance * distance * distance);
    sum.x += strength * dx;
    sum.y += strength * dy;
    sum.z += strength * dz;
    sum.summed_size += strength * distance;
  }
  return sum;
}

}  // namespace

int main() {
  const std::vector<Body> bodies = MakeBodies();
  const corpus::DeviceBuffer<Body> device_bodies(bodies);
  const corpus::DeviceBuffer<float3> device_naive(kBodies);
  const corpus::DeviceBuffer<float3> device_tiled(kBodies);

  constexpr int kBlocks = kBodies / kBlockSize;
  for (int launch = 0; launch < kLaunches; ++launch) {
    NbodyNaive<<<kBlocks, kBlockSize>>>(device_bodies.data(), kBodies, device_naive.data());
    corpus::CheckLaunch("NbodyNaive");
    NbodyTiled<<<kBlocks, kBlockSize>>>(device_bodies.data(), kBodies, device_tiled.data());
    corpus::CheckLaunch("NbodyTiled");
  }

  const std::vector<float3> naive = device_naive.Read();
  const std::vector<float3> tiled = device_tiled.Read();
  corpus::ResultCheck check("accelerations against the CPU", kTolerance);
  for (int index = 0; index < kBodies; index += kSampleStride) {
    const Reference expected = AccelerationOnCpu(bodies[index], bodies);
    for (const float3& actual : {naive[index], tiled[index]}) {
      check.Compare(actual.x, expected.x, expected.summed_size);
      check.Compare(actual.y, expected.y, expected.summed_size);
      check.Compare(actual.z, expected.z, expected.summed_size);
    }
  }
  return corpus::Conclude({check});
}
