#pragma once

#include "executors/executor.hpp"
#include "gpus/allocation.hpp"
#include "gpus/discovery.hpp"
#include "plan/plan.hpp"
#include "scheduler/scheduler.hpp"

namespace flowrun {

/// What a run has to work with.
struct Resources {
  Capacity capacity{};
  std::vector<Gpu> gpus{};
  /// Forbids falling back to the CPU.
  bool require_gpu = false;
  /// The most tasks that each remote executor takes at once.
  std::map<std::string, int> executor_limits{};
  /// Those of all steps, and the credentials among the user's variables.
  Secrets secrets{};
};

/// On this machine.
bool wants_gpus(const Plan& plan);

/// What a machine can never give. Each completes "it asks for ...".
std::vector<std::string> unmet_needs(const Needs& needs, const Resources& resources);

/// How each node of the plan will be run with these resources. With no GPU at all, steps that want
/// one go without. Throws a `UsageError` naming each step whose needs can never be met.
std::vector<Scheduler::Step> place_steps(const Plan& plan, const Resources& resources);

/// What to tell the user if some steps go without their GPU.
std::optional<std::string> fallback_notice(const Plan& plan, const Resources& resources);

/// The claim that a task with these needs makes from this process.
Claim claim_for(const Needs& needs, const std::vector<Gpu>& gpus, std::string holder);
/// The granted devices, as they go into `CUDA_VISIBLE_DEVICES`.
std::vector<std::string> tokens_of(const Claim& claim, const std::vector<Gpu>& gpus);

}  // namespace flowrun
