#include "config/routing.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace flowrun {
namespace {

bool route_fits(const Route& route, const std::string& flow, const Plan::Node& step) {
  const StepOptions& options = step.options;
  return ::fnmatch(route.flow.c_str(), flow.c_str(), 0) == 0 &&
         ::fnmatch(route.step.c_str(), step.name.c_str(), 0) == 0 &&
         route.gpu.value_or(options.gpus > 0) == (options.gpus > 0) &&
         std::max(options.cpus, 1) >= route.cpus && options.memory >= route.memory;
}

}  // namespace

void route_steps(Plan& plan, const Config& config) {
  for (Plan::Node& step : plan.nodes) {
    if (!step.is_step()) continue;
    std::string& executor = step.options.executor;
    const auto route = std::ranges::find_if(
        config.routes, [&](const Route& each) { return route_fits(each, plan.flow, step); });
    if (executor.empty() && route != config.routes.end()) executor = route->executor;
    if (executor == "local") executor.clear();
    if (!executor.empty()) config.check_executor(executor);
  }
}

}  // namespace flowrun
