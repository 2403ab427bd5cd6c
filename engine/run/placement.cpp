#include "run/placement.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "plan/graph.hpp"

namespace flowrun {
namespace {

std::vector<std::string> gpu_steps(const Plan& plan) {
  std::vector<std::string> names;
  for (const Plan::Node& node : plan.nodes) {
    if (node.options.gpus > 0) names.push_back(node.name);
  }
  return names;
}

/// Each completes "step X asks for ...".
std::vector<std::string> unmet_needs(const StepOptions& options, const Resources& resources) {
  std::vector<std::string> needs;
  const Capacity& capacity = resources.capacity;
  if (options.cpus > capacity.cpus) {
    needs.push_back(
        fmt::format("{} cpus, but this machine gives flowrun {}", options.cpus, capacity.cpus));
  }
  if (options.memory > capacity.memory) {
    needs.push_back(fmt::format("{} of memory, but this machine gives flowrun {}",
                                format_size(options.memory), format_size(capacity.memory)));
  }
  if (const Claim claim = claim_for(options, resources.gpus, "");
      claim.count > claim.candidates.size()) {
    needs.push_back(
        fmt::format("{}{}, but this machine has {}", counted(claim.count, "GPU"),
                    options.gpu_memory > 0 ? " with " + format_size(options.gpu_memory) : "",
                    claim.candidates.size()));
  }
  for (const std::string& secret : options.secrets) {
    if (!variable(secret))
      needs.push_back(fmt::format("the secret {}, but no such variable is set", secret));
  }
  return needs;
}

}  // namespace

bool wants_gpus(const Plan& plan) { return !gpu_steps(plan).empty(); }

std::vector<Scheduler::Step> place_steps(const Plan& plan, const Resources& resources) {
  const std::vector<int> depth = depths(plan);
  std::vector<Scheduler::Step> steps;
  std::vector<std::string> refusals;
  for (const Plan::Node& node : plan.nodes) {
    StepOptions options = node.options;
    if (options.cpus == all_cpus) options.cpus = resources.capacity.cpus;
    if (resources.gpus.empty() && !resources.require_gpu) options.gpus = 0;
    for (const std::string& need : unmet_needs(options, resources)) {
      refusals.push_back(fmt::format("step '{}' asks for {}", node.name, need));
    }
    steps.push_back({std::move(options), depth[steps.size()]});
  }
  if (refusals.empty()) return steps;
  throw UsageError(fmt::format("{}\nA step's needs can be changed with --with STEP.KEY=VALUE.",
                               fmt::join(refusals, "\n")));
}

std::optional<std::string> fallback_notice(const Plan& plan, const Resources& resources) {
  const std::vector<std::string> names = gpu_steps(plan);
  if (names.empty() || !resources.gpus.empty()) return std::nullopt;
  return fmt::format("no GPU found, so {} will run on the CPU (--require-gpu forbids this)",
                     fmt::join(names, " and "));
}

Claim claim_for(const StepOptions& options, const std::vector<Gpu>& gpus, std::string holder) {
  Claim claim{.holder = std::move(holder),
              .process = ::getpid(),
              .count = static_cast<std::size_t>(std::ceil(options.gpus)),
              .share = static_cast<int>(std::min(options.gpus, 1.0) * Claim::whole)};
  for (const Gpu& gpu : gpus) {
    if (gpu.memory == 0 || gpu.memory >= options.gpu_memory)
      claim.candidates.push_back(gpu.identity);
  }
  return claim;
}

std::vector<std::string> tokens_of(const Claim& claim, const std::vector<Gpu>& gpus) {
  std::vector<std::string> tokens;
  for (const Gpu& gpu : gpus) {
    if (std::ranges::count(claim.granted, gpu.identity) > 0) tokens.push_back(gpu.token);
  }
  return tokens;
}

}  // namespace flowrun
