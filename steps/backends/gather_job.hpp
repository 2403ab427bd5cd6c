#pragma once

#include <cstdint>

// Plain C++ that nvcc compiles too, so the CPU and the GPU prepare a batch with the same code.

#ifdef __CUDACC__
#define FLOWRUN_ANY_DEVICE __host__ __device__
#else
#define FLOWRUN_ANY_DEVICE
#endif

namespace flowrun::steps {

/// Picks samples out of a data set of bytes and normalises them. A plane is one channel of one
/// sample. All pointers are to memory of the device that runs the job.
struct GatherJob {
  const std::uint8_t* source_inputs;
  const std::int64_t* source_labels;
  /// Null to take the first `samples` in order.
  const std::int64_t* indices;
  /// A byte of channel c becomes byte * scales[c] + shifts[c].
  const float* scales;
  const float* shifts;

  float* inputs;
  std::int64_t* labels;

  std::int64_t samples;
  std::int64_t channels;
  std::int64_t plane_size;

  FLOWRUN_ANY_DEVICE std::int64_t planes() const { return samples * channels; }

  /// Does one worker's part of a plane of the batch: every `workers`th value.
  FLOWRUN_ANY_DEVICE void fill(std::int64_t plane, std::int64_t worker,
                               std::int64_t workers) const {
    const std::int64_t sample = plane / channels;
    const std::int64_t channel = plane % channels;
    const std::int64_t source = indices ? indices[sample] : sample;
    const std::uint8_t* __restrict from =
        source_inputs + (source * channels + channel) * plane_size;
    float* __restrict to = inputs + plane * plane_size;
    const float scale = scales[channel];
    const float shift = shifts[channel];
    for (std::int64_t i = worker; i < plane_size; i += workers) {
      to[i] = static_cast<float>(from[i]) * scale + shift;
    }
    if (channel == 0 && worker == 0) labels[sample] = source_labels[source];
  }
};

}  // namespace flowrun::steps
