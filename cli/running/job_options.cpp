#include "running/job_options.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "conda/recipes.hpp"
#include "config/routing.hpp"
#include "executors/machine.hpp"
#include "plan/graph.hpp"
#include "plan/overrides.hpp"
#include "plan/rules.hpp"
#include "running/provisions.hpp"
#include "running/secrets.hpp"

namespace flowrun::cli {
namespace {

void add_override(Job& job, const std::string& text) {
  apply(Override::parse(text), job.plan);
  job.inputs.overrides.push_back(text);
}

void apply_overrides(Job& job, const RunOptions& options, const RunInputs& earlier) {
  job.inputs.overrides = inherit_overrides(earlier.overrides, job.plan);
  for (const std::string& text : options.overrides) add_override(job, text);
  for (const Plan::Node& node : job.plan.nodes) {
    if (node.options.gpus > 0 && !options.gpu_executor.empty())
      add_override(job, node.name + ".executor=" + options.gpu_executor);
    for (const std::string& fault : faults_in(node.options))
      throw UsageError(fmt::format("step '{}': {}", node.name, fault));
  }
}

void apply_cloud_options(Job& job, const CloudOptions& given, const CloudOptions& earlier) {
  const auto goes_to_cloud = [&](const Plan::Node& node) { return job.goes_to_cloud(node); };
  if (given.chooses_machines() && std::ranges::none_of(job.plan.nodes, goes_to_cloud)) {
    throw UsageError(
        "--vm-type, --region, --image and --spot need a step that goes to a cloud, as with --on "
        "aws");
  }
  job.plan.cloud = given.over(earlier);
  job.config.apply(job.plan.cloud);
}

std::set<std::string> steps_named(const Plan& plan, std::string_view option,
                                  const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (plan.find_step(name)) continue;
    throw UsageError(fmt::format("{}: {} has no step '{}'{}", option, plan.flow, name,
                                 suggest(name, plan.step_names())));
  }
  return {names.begin(), names.end()};
}

void choose_what_to_reuse(Job& job, const RunOptions& options) {
  if (options.strict && !options.reuse.empty())
    throw UsageError("give either --reuse or --strict: one keeps what the other runs again");
  job.strict = options.strict;
  job.from = steps_named(job.plan, "--from", options.from);
  job.inputs.forced_steps = steps_from(job.plan, job.from);
  const bool reuses_all = std::ranges::count(options.reuse, "all") > 0;
  job.reuse = steps_named(job.plan, "--reuse", reuses_all ? job.plan.step_names() : options.reuse);
}

void find_resources(Job& job, const Plan& earlier) {
  const std::optional<int> workers = job.inputs.max_workers;
  job.resources = {machine_capacity(workers),
                   wants_gpus(job.plan) ? discover_gpus() : std::vector<Gpu>(),
                   job.inputs.require_gpu};
  for (const auto& [name, executor] : job.config.executors)
    job.resources.executor_limits[name] = std::min(executor.max_tasks, workers.value_or(INT32_MAX));
  gather_secrets(job, earlier);
  place_steps(job.plan, job.resources);
}

}  // namespace

void apply_options(Job& job, const RunOptions& options, const RunInputs& earlier) {
  job.keep_going = options.keep_going;
  job.inputs.parameters = earlier.parameters;
  job.inputs.max_workers = options.max_workers ? options.max_workers : earlier.max_workers;
  job.inputs.require_gpu = options.require_gpu || earlier.require_gpu;

  apply_overrides(job, options, earlier);
  route_steps(job.plan, job.config);
  const Plan earlier_plan = job.run.resumed_from ? plan_from_text(earlier.plan) : Plan();
  record_environments(job.plan, earlier_plan.environments);
  apply_cloud_options(job, options.cloud, earlier_plan.cloud);
  choose_what_to_reuse(job, options);
  find_resources(job, earlier_plan);
}

void use_active_environment(Job& job, const std::string& step) {
  add_override(job, fmt::format("{}.conda={}", step, active_environment));
  record_environments(job.plan, {});
}

std::vector<std::string> inherit_overrides(const std::vector<std::string>& earlier, Plan& plan) {
  std::vector<std::string> kept;
  for (const std::string& text : earlier) {
    const Override change = Override::parse(text);
    if (!change.step.empty() && !plan.find_step(change.step)) continue;
    apply(change, plan);
    kept.push_back(text);
  }
  return kept;
}

}  // namespace flowrun::cli
