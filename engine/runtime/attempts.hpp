#pragma once

#include "execution/executor.hpp"
#include "runtime/run_spec.hpp"
#include "store/store_folder.hpp"

namespace flowrun {

/// What one attempt has been given.
struct Grant {
  int attempt = 1;
  int threads = 1;
  std::uint64_t memory = 0;
  /// As tokens for `CUDA_VISIBLE_DEVICES`.
  std::vector<std::string> gpus{};
};

/// Describes an attempt of a task that has its inputs and key. Its own folder is under `scratch`.
Executor::Attempt prepare_attempt(const RunSpec& spec, const TaskRecord& task, const Grant& grant,
                                  const StoreFolder& store, const fs::path& scratch);

/// Makes it the task's checkpoint.
void take_checkpoint(const Checkpoint& checkpoint, TaskRecord& task);
/// Gives the task the artifacts of an attempt that has ended.
void take_result(const Plan& plan, const Result& result, TaskRecord& task);

/// Names a step's results, and adds what the task kept.
std::vector<NamedArtifact> name_artifacts(const Plan& plan, const Plan::Node& step,
                                          const std::vector<Artifact>& outputs,
                                          std::span<const NamedArtifact> kept);

}  // namespace flowrun
