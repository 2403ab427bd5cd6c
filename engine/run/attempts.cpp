#include "run/attempts.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/support/text.hpp>

#include "executors/flow_program.hpp"
#include "scheduler/task_keys.hpp"

namespace flowrun {
namespace {

EnvironmentChanges environment_of(const Job& job, const Plan::Node& step) {
  EnvironmentChanges environment;
  if (!step.is_remote() && !step.options.conda.empty())
    environment = job.activations.at(step.options.conda);
  const auto& values = job.resources.secrets.values;
  for (const Plan::Node& other : job.plan.nodes) {
    for (const std::string& name : other.options.secrets) {
      if (std::ranges::count(step.options.secrets, name) == 0) {
        if (variable(name) == values.at(name)) environment[name] = std::nullopt;
      } else if (!step.is_remote()) {
        environment[name] = values.at(name);
      }
    }
  }
  if (job.command && !step.is_remote())
    environment[began_variable] = fmt::to_string(job.command->began.value_or(job.run.started));
  // A command that reserves no cores keeps the thread counts that it would have without flowrun.
  if (job.command && step.options.cpus <= 0 && !step.is_remote()) {
    for (const char* name : thread_variables) {
      if (const auto count = variable(name)) environment[name] = count;
    }
  }
  for (const auto& [name, value] : step.options.environment) environment[name] = value;
  return environment;
}

}  // namespace

Executor::Attempt prepare_attempt(const Job& job, const TaskRecord& task, const Grant& grant,
                                  const StoreFolder& store, const fs::path& scratch) {
  const Plan::Node& step = *job.plan.find_step(task.step());
  Executor::Attempt attempt{.spec = {.step = step.name,
                                     .facts = {.run = job.run.name(),
                                               .name = task.name,
                                               .attempt = grant.attempt,
                                               .seed = seed_of(*task.key),
                                               .require_gpu = job.resources.require_gpu,
                                               .checkpoint = task.checkpoint,
                                               .metric_steps = task.metric_steps,
                                               .grace_milliseconds = step.options.grace.count(),
                                               .secrets = step.options.secrets},
                                     .inputs = task.inputs},
                            .launch = {.fresh_process = !step.options.environment.empty(),
                                       .keep_standard_input = job.pass_through,
                                       .environment = environment_of(job, step),
                                       .timeout_milliseconds = step.options.timeout.count(),
                                       .grace_milliseconds = step.options.grace.count(),
                                       .runs_command = job.runs_command(step),
                                       .memory_limit = grant.memory},
                            .separate_streams = job.pass_through};
  for (const auto& [name, value] : job.resources.secrets.values)
    attempt.spec.facts.hidden_variables.push_back(name);
  if (!step.is_remote()) {
    locate_attempt(attempt, grant.threads, grant.gpus, store.blobs(),
                   scratch / fmt::format("{}.{}", task.location.task, grant.attempt));
    return attempt;
  }
  attempt.job = random_name();
  attempt.code = job.run.code.bytes();
  attempt.needs = Needs::of(step.options);
  attempt.needs.memory = grant.memory;
  attempt.program = job.needs_cuda(step) && job.gpu_program ? *job.gpu_program : job.program;
  attempt.conda = recipe_for(job.plan, step);
  attempt.secrets = job.resources.secrets.only(step.options.secrets);
  return attempt;
}

void locate_attempt(Executor::Attempt& attempt, int threads, const std::vector<std::string>& gpus,
                    const BlobLocation& blobs, const fs::path& scratch) {
  attempt.spec.facts.cpus = threads;
  attempt.spec.facts.gpus = gpus;
  attempt.spec.blobs = blobs;
  attempt.spec.scratch = attempt.launch.scratch = scratch;
  // Libraries read their variables once, when they are loaded.
  attempt.launch.fresh_process |= !gpus.empty() || threads > 1;

  EnvironmentChanges variables = resource_variables(threads, gpus);
  // A flowrun that the task starts shares out the task's own GPUs, instead of waiting for them.
  variables["FLOWRUN_GPUS"] = variables["CUDA_VISIBLE_DEVICES"];
  variables["FLOWRUN_GPU_LEASES"] = scratch / "gpus";
  attempt.launch.environment.merge(variables);  // The step's own win.
}

void take_checkpoint(const Checkpoint& checkpoint, TaskRecord& task) {
  task.checkpoint = checkpoint.state;
  task.metric_steps = checkpoint.metric_steps;
  task.artifacts = checkpoint.kept;
}

void take_result(const Plan& plan, const Result& result, TaskRecord& task) {
  if (!result.failure) {
    task.checkpoint.reset();
    task.metric_steps.clear();
  } else if (result.kept.empty() && task.checkpoint) {
    return;  // What was kept at the checkpoint stays.
  }
  task.artifacts = name_artifacts(plan, *plan.find_step(task.step()), result.outputs, result.kept);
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
