#include "cloud/preflight.hpp"

#include <functional>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/error.hpp>

namespace flowrun::cloud {
namespace {

Executor::Attempt typical_attempt(const Plan& plan, const Plan::Node& step) {
  return {.spec = {.step = step.name,
                   .facts = {.run = plan.flow + "/N", .secrets = step.options.secrets}},
          .launch = {.timeout_milliseconds = step.options.timeout.count(),
                     .grace_milliseconds = step.options.grace.count()},
          .job = std::string(32, '0'),
          .needs = Needs::of(step.options)};
}

void for_each_cloud_step(const Job& job, Pools& pools,
                         const std::function<void(const Plan::Node&, hosts::Pool&)>& handle) {
  for (const Plan::Node& step : job.plan.nodes) {
    const std::string& executor = step.options.executor;
    try {
      if (job.goes_to_cloud(step)) handle(step, pools.of(executor));
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("step '{}' on {}: {}", step.name, executor, error.what()));
    }
  }
}

}  // namespace

void check_steps(const Job& job, Pools& pools) {
  for_each_cloud_step(job, pools, [&](const Plan::Node& step, hosts::Pool& pool) {
    if (!pool.quote(Needs::of(step.options)) && job.plan.cloud.max_cost)
      throw UsageError("has no known price, which --max-cost needs; see `vm_type` and [prices]");
  });
}

std::map<std::string, Document> planned_submissions(const Job& job, Pools& pools) {
  std::map<std::string, Document> submissions;
  for_each_cloud_step(job, pools, [&](const Plan::Node& step, hosts::Pool& pool) {
    submissions[step.name] = pool.describe(typical_attempt(job.plan, step));
  });
  return submissions;
}

}  // namespace flowrun::cloud
