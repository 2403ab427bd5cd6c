#pragma once

#include <cuda_runtime_api.h>

#include "backends/gather_job.hpp"

namespace flowrun::steps {

/// Queues the job as one kernel. The stream's device must be the current one.
cudaError_t launch_gather(const GatherJob& job, cudaStream_t stream);

}  // namespace flowrun::steps
