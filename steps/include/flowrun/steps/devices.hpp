#pragma once

#include <vector>

#include <torch/types.h>

#include <flowrun/task.hpp>

namespace flowrun::steps {

/// The GPUs leased to the task, or else the CPU alone. If it has GPUs that libtorch cannot use,
/// this gives a notice and the CPU, or throws if the run requires a GPU.
std::vector<torch::Device> devices_of(Task& task);

}  // namespace flowrun::steps
