#pragma once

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
};

bool wants_gpus(const Plan& plan);

/// How each node of the plan will be run with these resources. With no GPU at all, steps that want
/// one go without. Throws a `UsageError` naming each step whose needs can never be met.
std::vector<Scheduler::Step> place_steps(const Plan& plan, const Resources& resources);

/// What to tell the user if some steps go without their GPU.
std::optional<std::string> fallback_notice(const Plan& plan, const Resources& resources);

/// The claim that a task with these options makes from this process.
Claim claim_for(const StepOptions& options, const std::vector<Gpu>& gpus, std::string holder);
/// The granted devices, as they go into `CUDA_VISIBLE_DEVICES`.
std::vector<std::string> tokens_of(const Claim& claim, const std::vector<Gpu>& gpus);

}  // namespace flowrun
