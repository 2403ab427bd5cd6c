#include "execution/executor.hpp"

#include <fmt/ranges.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace flowrun {

void Executor::Attempt::locate(int threads, const std::vector<std::string>& gpus,
                               const BlobLocation& blobs, const fs::path& scratch) {
  spec.facts.cpus = threads;
  spec.facts.gpus = gpus;
  spec.blobs = blobs;
  spec.scratch = launch.scratch = scratch;
  // Libraries read their variables once, when they are loaded.
  launch.fresh_process |= !gpus.empty() || threads > 1;

  EnvironmentChanges variables = resource_variables(threads, gpus);
  // A flowrun that the task starts shares out the task's own GPUs, instead of waiting for them.
  variables["FLOWRUN_GPUS"] = variables["CUDA_VISIBLE_DEVICES"];
  variables["FLOWRUN_GPU_LEASES"] = scratch / "gpus";
  launch.environment.merge(variables);  // The step's own variables win.
}

EnvironmentChanges resource_variables(int threads, const std::vector<std::string>& gpus) {
  EnvironmentChanges variables{{"CUDA_VISIBLE_DEVICES", fmt::to_string(fmt::join(gpus, ","))}};
  if (!gpus.empty()) variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  for (const char* name : thread_variables) variables[name] = std::to_string(threads);
  return variables;
}

void diagnose(std::string_view message) {
  static spdlog::logger logger = [] {
    spdlog::logger created("flowrun", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    created.set_level(spdlog::level::from_str(nonempty_variable("FLOWRUN_LOG").value_or("off")));
    return created;
  }();
  logger.debug(message);
}

}  // namespace flowrun
