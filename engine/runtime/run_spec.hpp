#pragma once

#include <algorithm>
#include <set>

#include "backends/config.hpp"
#include "execution/executor.hpp"
#include "execution/resources.hpp"
#include "model/code.hpp"
#include "model/plan.hpp"
#include "model/records.hpp"
#include "model/temporaries.hpp"
#include "store/store_folder.hpp"

namespace flowrun {

/// The command of `exec` or `sweep`.
struct CommandSpec {
  /// The step that runs the command. Its last input is a list with the folder's copy, if any.
  std::string step{};
  std::vector<std::string> words{};
  fs::path folder{};
  std::vector<std::string> outputs{};
  /// Each `--input`.
  std::vector<std::string> inputs{};
  /// The folder's copy that the task gets. It replaces the last input only after the task's key is
  /// made, so the folder's content is in no key.
  std::optional<Artifact> new_copy{};
  /// When an earlier run began the command, if this run takes up that work.
  std::optional<double> began{};

  bool writes(const fs::path& file) const {
    return std::ranges::any_of(outputs, [&](const std::string& output) {
      return *(folder / file).lexically_relative(folder / output).begin() != "..";
    });
  }
};

/// A request with all that it names looked up and checked: what a coordinator carries out.
struct RunSpec {
  /// Valid, with the overrides and routes applied.
  Plan plan{};
  Temporaries temporaries{};
  RunRecord run{};
  RunInputs inputs{};
  Resources resources{};
  Config config{};
  /// The variables that activate each conda environment of a local step, keyed by its name.
  std::map<std::string, EnvironmentChanges> activations{};
  /// Keyed by the steps' names.
  std::map<std::string, Program> programs{};
  /// A flow has `code`. A run of `exec` or `sweep` has `command` instead.
  ProgramCode code{};
  std::optional<CommandSpec> command{};
  bool keep_going = false;
  /// Tasks get the coordinator's standard input, and keep their two output streams apart.
  bool pass_through = false;
  /// Whether the run is in the background, with its display going to a log in the store.
  bool is_detached = false;

  /// The name of the run that this one resumes, if any.
  std::string resumes{};
  /// As in `RunRequest`.
  std::string trigger{};
  /// The steps named by `resume --from`.
  std::set<std::string> from{};
  /// The steps named by `resume --reuse`, whose work counts though their code has changed.
  std::set<std::string> reuse{};
  /// Takes over nothing that is marked as being from older code.
  bool strict = false;
  /// The keys of the tasks that are reused although their temporary results have been dropped.
  /// Nothing stands for all.
  std::optional<std::set<Digest>> not_made_again{};
  /// For `debug`: a stored task that runs again, in place of the whole plan.
  std::optional<TaskRecord> only_task{};

  fs::path working_folder() const { return command ? command->folder : fs::path(run.folder); }
  bool runs_command(const Plan::Node& step) const {
    return command ? command->step == step.name : code.commands.contains(step.name);
  }
  bool goes_to_cloud(const Plan::Node& step) const {
    return step.is_remote() && config.executors.at(step.options.executor)->cloud_settings();
  }
  bool needs_cuda(const Plan::Node& step) const {
    return step.is_remote() && step.options.gpus > 0 &&
           !config.executors.at(step.options.executor)->allow_cpu;
  }
};

/// The recipe of the step's environment. A laptop's copy gets CUDA builds if it goes to a GPU.
std::string recipe_to_install(const RunSpec& spec, const Plan::Node& step);

/// What one attempt has been given.
struct Grant {
  int attempt = 1;
  int failures = 0;
  int threads = 1;
  std::uint64_t memory = 0;
  /// As tokens for `CUDA_VISIBLE_DEVICES`.
  std::vector<std::string> gpus{};
  /// Which of how many nodes it is for. `nodes` is zero for an ordinary step.
  int rank = 0;
  int nodes = 0;
};

/// Describes an attempt of a task that has its inputs and key. Its own folder is under `scratch`.
Executor::Attempt prepare_attempt(const RunSpec& spec, const TaskRecord& task, const Grant& grant,
                                  const StoreFolder& store, const fs::path& scratch);

void take_checkpoint(const Checkpoint& checkpoint, TaskRecord& task);
/// Gives the task the artifacts of an attempt that has ended.
void take_result(const Plan& plan, const Result& result, TaskRecord& task);

/// Names a step's results, and adds what the task kept.
std::vector<NamedArtifact> name_artifacts(const Plan& plan, const Plan::Node& step,
                                          const std::vector<Artifact>& outputs,
                                          std::span<const NamedArtifact> kept);

}  // namespace flowrun
