#pragma once

#include <flowrun/support/files.hpp>

#include "core/scheduler.hpp"
#include "execution/executor.hpp"
#include "execution/gpus.hpp"
#include "model/plan.hpp"

namespace flowrun {

/// What this process may use, within its affinity, its cgroups and its limit on open files.
/// Without `workers`, there is one per core.
Capacity machine_capacity(std::optional<int> workers);

/// Lowers `capacity` to the limits of each cgroup that `memberships` (the text of
/// /proc/self/cgroup) names under `mount`, and of their parents. Both versions of cgroups work.
void limit_to_cgroups(Capacity& capacity, std::string_view memberships, const fs::path& mount);

/// What a run has to work with.
struct Resources {
  Capacity capacity{};
  std::vector<Gpu> gpus{};
  /// Forbids falling back to the CPU.
  bool require_gpu = false;
  /// The most tasks that each remote executor takes at once.
  std::map<std::string, int> executor_limits{};
  /// The secrets that any step declares, and the credentials among the user's variables.
  Secrets secrets{};
  /// The names of the secrets that any step declares.
  std::set<std::string> declared_secrets{};
};

/// Whether any step wants a GPU of this machine.
bool wants_gpus(const Plan& plan);

/// What a machine can never give. Each completes "it asks for ...".
std::vector<std::string> unmet_needs(const Needs& needs, const Resources& resources);

/// How each node of the plan will be run with these resources. With no GPU at all, steps that want
/// one go without. Throws a `UsageError` naming each step whose needs can never be met.
std::vector<Scheduler::Step> place_steps(const Plan& plan, const Resources& resources);

/// What to tell the user if some steps go without their GPU.
std::optional<std::string> fallback_notice(const Plan& plan, const Resources& resources);

Claim claim_for(const Needs& needs, const std::vector<Gpu>& gpus, std::string holder);
/// The granted devices, as they go into `CUDA_VISIBLE_DEVICES`.
std::vector<std::string> tokens_of(const Claim& claim, const std::vector<Gpu>& gpus);

/// "8 cores, 32.0 GiB, 2 GPUs".
std::string describe_machine(const Capacity& capacity, const std::vector<Gpu>& gpus);

}  // namespace flowrun
