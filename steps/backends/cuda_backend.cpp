#include <deque>

#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

#include "backends/backend.hpp"
#include "backends/gather.cuh"

namespace flowrun::steps {
namespace {

using c10::cuda::CUDAStream;

/// Holds back what is queued on `later` from now on, until `earlier` has done what it has now.
void order_streams(CUDAStream earlier, CUDAStream later) {
  at::cuda::CUDAEvent reached;
  reached.record(earlier);
  reached.block(later);
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(torch::Device gpu)
      : Backend(gpu),
        copy_stream_(c10::cuda::getStreamFromPool(false, gpu.index())),
        capture_stream_(c10::cuda::getStreamFromPool(false, gpu.index())) {}

  bool has_room_for(std::uint64_t bytes) const override {
    const c10::cuda::CUDAGuard guard(device());
    std::size_t free = 0;
    std::size_t total = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
    return bytes <= free / 4;
  }

  bool has_bfloat16() const override {
    constexpr int ampere = 8;
    return at::cuda::getDeviceProperties(device().index())->major >= ampere;
  }

  void gather(const GatherJob& job) const override {
    const c10::cuda::CUDAGuard guard(device());
    C10_CUDA_CHECK(launch_gather(job, compute_stream()));
  }

  torch::TensorOptions staging_options() const override {
    return torch::TensorOptions().pinned_memory(true);
  }

  Batch upload(const Batch& staged) override {
    limit_lead();
    const CUDAStream compute = compute_stream();
    const c10::cuda::CUDAStreamGuard guard(copy_stream_);
    const auto copy = [&](const torch::Tensor& host) {
      torch::Tensor copied = host.to(device(), host.scalar_type(), /*non_blocking=*/true);
      // Without this, the allocator could hand the memory to the next copy while it is being read.
      copied.record_stream(compute);
      return copied;
    };
    Batch batch{copy(staged.inputs), copy(staged.labels)};
    order_streams(copy_stream_, compute);
    return batch;
  }

  // The default stream cannot be captured, and cuBLAS keeps a workspace per stream, so rehearsals
  // run on the stream that will be captured.
  void rehearse(const Work& work) override {
    const CUDAStream compute = compute_stream();
    order_streams(compute, capture_stream_);
    const c10::cuda::CUDAStreamGuard guard(capture_stream_);
    work();
    order_streams(capture_stream_, compute);
  }

  Work record(const Work& work) override {
    const c10::cuda::CUDAStreamGuard guard(capture_stream_);
    // A graph has its own pool of memory, and the allocator cannot free any during a capture.
    c10::cuda::device_synchronize();
    c10::cuda::CUDACachingAllocator::emptyCache();

    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    graph->capture_begin();
    work();
    graph->capture_end();
    return [graph] { graph->replay(); };
  }

 private:
  static constexpr std::size_t most_batches_ahead = 4;

  CUDAStream compute_stream() const { return c10::cuda::getCurrentCUDAStream(device().index()); }

  /// Keeps uploads from piling up on a GPU that is slower than the host. The GPU never runs dry,
  /// since this waits only for a batch that has others queued behind it.
  void limit_lead() {
    queued_.emplace_back().record(compute_stream());
    if (queued_.size() <= most_batches_ahead) return;
    queued_.front().synchronize();
    queued_.pop_front();
  }

  CUDAStream copy_stream_;
  CUDAStream capture_stream_;
  std::deque<at::cuda::CUDAEvent> queued_;
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(torch::Device device) {
  return std::make_unique<CudaBackend>(device);
}

}  // namespace flowrun::steps
