#pragma once

#include <algorithm>
#include <set>

#include "catalog/records.hpp"
#include "code/code.hpp"
#include "config/config.hpp"
#include "plan/plan.hpp"
#include "run/placement.hpp"

namespace flowrun {

/// The command of `exec` or `sweep`.
struct GivenProgram {
  /// The step that runs it. Its last input is a list with the copy of the folder, if it has one.
  std::string step{};
  std::vector<std::string> words{};
  fs::path folder{};
  std::vector<std::string> outputs{};
  /// Each `--input`.
  std::vector<std::string> inputs{};
  /// Takes the place of that input once the key is made: a folder is in no key, here or elsewhere.
  std::optional<Artifact> new_copy{};
  /// When an earlier run began it, if this run takes up that work.
  std::optional<double> began{};

  bool writes(const fs::path& file) const {
    return std::ranges::any_of(outputs, [&](const std::string& output) {
      return *(folder / file).lexically_relative(folder / output).begin() != "..";
    });
  }
};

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
  /// A flow has the first, and `exec` or `sweep` the second.
  ProgramCode code{};
  std::optional<GivenProgram> command{};
  bool keep_going = false;
  /// Tasks get the coordinator's standard input, and keep their two output streams apart.
  bool pass_through = false;
  /// What is shown goes into a log of the store.
  bool is_detached = false;

  /// The steps named by `resume --from`.
  std::set<std::string> from{};
  /// The steps named by `resume --reuse`, whose work counts though their code has changed.
  std::set<std::string> reuse{};
  /// Takes over nothing that is marked as being from older code.
  bool strict = false;

  bool runs_command(const Plan::Node& step) const {
    return command ? command->step == step.name : code.commands.contains(step.name);
  }
  bool goes_to_cloud(const Plan::Node& step) const {
    return step.is_remote() && config.executors.at(step.options.executor).is_cloud();
  }
  bool needs_cuda(const Plan::Node& step) const {
    return step.is_remote() && step.options.gpus > 0 &&
           !config.executors.at(step.options.executor).allow_cpu;
  }
};

}  // namespace flowrun
