#include <flowrun/steps/devices.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun::steps {
namespace {

/// Why libtorch cannot use that many GPUs, if it cannot.
std::optional<std::string> obstacle_to([[maybe_unused]] std::size_t gpus) {
#ifdef FLOWRUN_CUDA
  const std::size_t found = at::getNumGPUs();
  if (found >= gpus) return std::nullopt;
  return c10::str("CUDA finds ", found, " (check the NVIDIA driver with nvidia-smi)");
#else
  return "the flow was built with a libtorch that has no CUDA (build it with FLOWRUN_VARIANT=cuda)";
#endif
}

}  // namespace

std::vector<torch::Device> devices_of(Task& task) {
  const std::size_t gpus = task.gpus().size();
  if (gpus == 0) return {torch::kCPU};

  if (const auto obstacle = obstacle_to(gpus)) {
    const std::string problem = "the task was given " + counted(gpus, "GPU") + ", but " + *obstacle;
    if (task.requires_gpu())
      throw Error(problem + ", and --require-gpu or its executor rules out the CPU");
    task.notice("NOT USING THE GPU: " + problem + ", so it runs on the CPU");
    return {torch::kCPU};
  }

  std::vector<torch::Device> devices;
  devices.reserve(gpus);
  for (std::size_t i = 0; i < gpus; ++i) {
    devices.emplace_back(torch::kCUDA, static_cast<torch::DeviceIndex>(i));
  }
  return devices;
}

}  // namespace flowrun::steps
