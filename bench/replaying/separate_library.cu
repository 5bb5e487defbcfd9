#include "common.cuh"

static __constant__ unsigned step_size;

__device__ unsigned Advance(unsigned value) { return value + step_size; }

void SetStep(unsigned step) { cudaMemcpyToSymbol(step_size, &step, sizeof step); }

static __global__ void DoubleAll(unsigned* data) { data[ThreadIndex()] *= 2; }

void Double(unsigned* data) { DoubleAll<<<kBlocks, kThreads>>>(data); }
