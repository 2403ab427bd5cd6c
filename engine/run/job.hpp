#pragma once

#include <set>

#include "catalog/records.hpp"
#include "config/config.hpp"
#include "plan/plan.hpp"
#include "run/placement.hpp"

namespace flowrun {

/// Everything that decides what a run does.
struct Job {
  /// Valid, with the overrides and routes applied.
  Plan plan{};
  RunRecord run{};
  RunInputs inputs{};
  Resources resources{};
  Config config{};
  /// By the name of each conda environment that a local step uses.
  std::map<std::string, EnvironmentChanges> activations{};
  /// The store's copy of the flow's executable, in a place where it runs.
  fs::path program{};
  /// Stands in for it where a step `needs_cuda`.
  std::optional<fs::path> gpu_program{};
  bool keep_going = false;
  /// Tasks get the coordinator's standard input, and keep their two output streams apart.
  bool pass_through = false;

  /// The steps named by `resume --from`.
  std::set<std::string> from{};
  /// Reuses nothing that another executable made.
  bool strict = false;

  bool goes_to_cloud(const Plan::Node& step) const {
    return step.is_remote() && config.executors.at(step.options.executor).is_cloud();
  }
  bool needs_cuda(const Plan::Node& step) const {
    return step.is_remote() && step.options.gpus > 0 &&
           !config.executors.at(step.options.executor).allow_cpu;
  }
};

}  // namespace flowrun
