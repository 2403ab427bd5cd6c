#include "runtime/run_spec.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/text.hpp>

#include "core/task_keys.hpp"
#include "execution/environments.hpp"
#include "model/state.hpp"
#include "runtime/files_read.hpp"

namespace flowrun {
namespace {

EnvironmentChanges environment_of(const RunSpec& spec, const Plan::Node& step) {
  EnvironmentChanges environment;
  if (!step.is_remote() && !step.options.conda.empty())
    environment = spec.activations.at(step.options.conda);
  const auto& values = spec.resources.secrets.values;
  for (const std::string& name : spec.resources.declared_secrets) {
    if (std::ranges::count(step.options.secrets, name) == 0) {
      if (variable(name) == values.at(name)) environment[name] = std::nullopt;
    } else if (!step.is_remote()) {
      environment[name] = values.at(name);
    }
  }
  if (spec.command && !step.is_remote())
    environment[began_variable] = fmt::to_string(spec.command->began.value_or(spec.run.started));
  // A command that reserves no cores keeps the thread counts that it would have without flowrun.
  if (spec.command && step.options.cpus <= 0 && !step.is_remote()) {
    for (const char* name : thread_variables) {
      if (const auto count = variable(name)) environment[name] = count;
    }
  }
  if (spec.runs_command(step) && (step.is_remote() || !step.options.conda.empty()))
    environment[lending_variable] = "1";
  if (!spec.trigger.empty()) environment["FLOWRUN_TRIGGER"] = spec.trigger;
  for (const auto& [name, value] : step.options.environment) environment[name] = value;
  return environment;
}

/// What Metaflow's `current` and its decorators must know, and a `Task` does not.
Document context_of(const RunSpec& spec, const Plan::Node& step, const TaskRecord& task,
                    const Grant& grant) {
  return {{"task", task.location.task},      {"failures", grant.failures},
          {"retries", step.options.retries}, {"started", spec.run.started},
          {"resumes", spec.resumes},         {"tags", spec.run.tags}};
}

}  // namespace

std::string recipe_to_install(const RunSpec& spec, const Plan::Node& step) {
  const std::string& recipe = recipe_for(spec.plan, step);
  return spec.needs_cuda(step) && step.options.conda == active_environment
             ? recipe_with_cuda(recipe)
             : recipe;
}

Executor::Attempt prepare_attempt(const RunSpec& spec, const TaskRecord& task, const Grant& grant,
                                  const StoreFolder& store, const fs::path& scratch) {
  const Plan::Node& step = *spec.plan.find_step(task.step());
  Executor::Attempt attempt{
      .program = spec.programs.at(step.name),
      .spec = {.step = step.name,
               .facts = {.run = spec.run.name(),
                         .name = task.name,
                         .attempt = grant.attempt,
                         .seed =
                             seed_of(step.options.same_seed ? Hasher().field(spec.run.seed).finish()
                                                            : *task.key),
                         .require_gpu = spec.resources.require_gpu,
                         .checkpoint = task.checkpoint,
                         .metric_steps = task.metric_steps,
                         .grace_milliseconds = step.options.grace.count(),
                         .secrets = step.options.secrets,
                         .rank = grant.rank,
                         .nodes = grant.nodes,
                         .is_helper = grant.rank > 0 && step.options.nodes != node_per_item},
               .inputs = task.inputs,
               .makes_temporaries =
                   !spec.temporaries.made_by(spec.plan.step_ids.at(step.name)).empty(),
               .takes_temporaries = spec.temporaries.are_taken_by(step)},
      .launch = {.fresh_process = !step.options.environment.empty(),
                 .keep_standard_input = spec.pass_through && grant.rank == 0,
                 .environment = environment_of(spec, step),
                 .timeout_milliseconds = step.options.timeout.count(),
                 .grace_milliseconds = step.options.grace.count(),
                 .runs_command = spec.runs_command(step),
                 .memory_limit = grant.memory},
      .separate_streams = spec.pass_through};
  if (task.trial) {
    for (const auto& each : task.trial->goals.objectives)
      attempt.spec.facts.objectives.push_back(each.name);
    for (const auto& each : task.trial->goals.constraints)
      attempt.spec.facts.constrained.push_back(each.name);
  }
  if (const auto found = spec.code.borrowed.find(step.name); found != spec.code.borrowed.end())
    attempt.spec.borrowed = found->second.step;
  for (const auto& [name, value] : spec.resources.secrets.values)
    attempt.spec.facts.hidden_variables.push_back(name);
  // A task that goes on from a checkpoint may not open again what that was made from.
  if (const auto files = FilesRead::list_of(task); files && task.checkpoint) {
    const std::string handle = files->encode();
    attempt.launch.environment["FLOWRUN_FILES_READ"] =
        fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(handle)), ""));
  }
  if (state::is_passed_by(spec.plan, step)) {
    attempt.launch.environment["FLOWRUN_TASK_CONTEXT"] =
        json_text(context_of(spec, step, task, grant));
    // Metaflow holds a task to its memory only on a service.
    if (!step.is_remote()) attempt.launch.memory_limit = 0;
  }
  if (!step.is_remote()) {
    attempt.locate(
        grant.threads, grant.gpus, store.blobs(),
        scratch / fmt::format("{}.{}.{}", task.location.task, grant.attempt, grant.rank));
    attempt.launch.attics = store.scratch();
    return attempt;
  }
  attempt.code = spec.run.code.bytes();
  attempt.needs = Needs::of(step.options);
  attempt.needs.memory = grant.memory;
  attempt.secrets = spec.resources.secrets.only(step.options.secrets);
  return attempt;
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
    while (std::ranges::count(named, extra.name, &NamedArtifact::name) > 0)
      extra.name += kept_suffix;
    named.push_back(std::move(extra));
  }
  return named;
}

}  // namespace flowrun
