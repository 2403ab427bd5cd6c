#include <algorithm>

#include "backends/gather.cuh"

namespace flowrun::steps {
namespace {

constexpr unsigned threads_per_block = 256;
constexpr std::int64_t most_blocks = 65535;

/// A block takes a plane at a time, so neighbouring threads touch neighbouring addresses.
__global__ void gather_kernel(GatherJob job) {
  for (std::int64_t plane = blockIdx.x; plane < job.planes(); plane += gridDim.x) {
    job.fill(plane, threadIdx.x, blockDim.x);
  }
}

}  // namespace

cudaError_t launch_gather(const GatherJob& job, cudaStream_t stream) {
  if (job.planes() == 0) return cudaSuccess;
  const auto blocks = static_cast<unsigned>(std::min(job.planes(), most_blocks));
  gather_kernel<<<blocks, threads_per_block, 0, stream>>>(job);
  return cudaGetLastError();
}

}  // namespace flowrun::steps
