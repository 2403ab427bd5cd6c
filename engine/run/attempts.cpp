#include "run/attempts.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "executors/flow_program.hpp"
#include "scheduler/task_keys.hpp"

namespace flowrun {
namespace {

EnvironmentChanges environment_of(const Plan& plan, const Plan::Node& step, const Grant& grant,
                                  const fs::path& scratch) {
  EnvironmentChanges environment = resource_variables(grant.threads, grant.gpus);
  // A flowrun that the task starts shares out the task's own GPUs, instead of waiting for them.
  environment["FLOWRUN_GPUS"] = environment["CUDA_VISIBLE_DEVICES"];
  environment["FLOWRUN_GPU_LEASES"] = scratch / "gpus";
  for (const Plan::Node& other : plan.nodes) {
    for (const std::string& secret : other.options.secrets) {
      if (std::ranges::count(step.options.secrets, secret) == 0) environment[secret] = std::nullopt;
    }
  }
  for (const auto& [name, value] : step.options.environment) environment[name] = value;
  return environment;
}

}  // namespace

Executor::Attempt prepare_attempt(const Job& job, const TaskRecord& task, const Grant& grant,
                                  const StoreFolder& store, const fs::path& scratch) {
  const Plan::Node& step = *job.plan.find_step(task.step());
  const fs::path own_scratch = scratch / fmt::format("{}.{}", task.location.task, grant.attempt);
  // Libraries read their variables once, when they are loaded.
  const bool is_like_server =
      grant.gpus.empty() && grant.threads == 1 && step.options.environment.empty();
  return {.spec = {.step = step.name,
                   .facts = {.run = job.run.name(),
                             .name = task.name,
                             .attempt = grant.attempt,
                             .seed = seed_of(*task.key),
                             .cpus = grant.threads,
                             .gpus = grant.gpus,
                             .require_gpu = job.resources.require_gpu,
                             .checkpoint = task.checkpoint},
                   .inputs = task.inputs,
                   .blobs = store.blobs(),
                   .scratch = own_scratch},
          .launch = {.fresh_process = !is_like_server,
                     .keep_standard_input = job.pass_through,
                     .environment = environment_of(job.plan, step, grant, own_scratch),
                     .timeout_milliseconds = step.options.timeout.count(),
                     .memory_limit = grant.memory,
                     .scratch = own_scratch},
          .separate_streams = job.pass_through};
}

std::vector<std::string> secrets_of(const Plan::Node& step) {
  std::vector<std::string> values;
  values.reserve(step.options.secrets.size());
  for (const std::string& name : step.options.secrets)
    values.push_back(variable(name).value_or(""));
  return values;
}

std::vector<NamedArtifact> name_artifacts(const Plan& plan, const Plan::Node& step,
                                          const std::vector<Artifact>& outputs,
                                          std::span<const NamedArtifact> kept) {
  std::vector<NamedArtifact> named;
  named.reserve(outputs.size() + kept.size());
  for (std::size_t i = 0; i < outputs.size(); ++i)
    named.push_back({plan.values[step.outputs.at(i)].name, outputs[i]});
  for (NamedArtifact extra : kept) {
    while (std::ranges::count(named, extra.name, &NamedArtifact::name) > 0) extra.name += "-kept";
    named.push_back(std::move(extra));
  }
  return named;
}

}  // namespace flowrun
