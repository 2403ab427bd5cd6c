#pragma once

#include "catalog/catalog.hpp"
#include "catalog/store_folder.hpp"
#include "plan/plan.hpp"

namespace flowrun::cli {

/// `FLOW/RUN/TASK/ARTIFACT`, or a prefix of it. What is left out is empty.
struct Address {
  std::string flow;
  std::string run;
  std::string task;
  std::string artifact;

  /// Throws `UsageError`.
  static Address parse(std::string_view text);
};

/// Reads a store, with no need of any flow's executable. What cannot be found is a `UsageError`
/// that suggests what is there.
class Browser {
 public:
  explicit Browser(StoreFolder store = StoreFolder::locate());

  const StoreFolder& store() const { return store_; }
  Catalog& catalog();
  ArtifactStore& artifacts() { return artifacts_; }

  /// Newest first. An empty `flow` is all flows.
  std::vector<RunRecord> runs(const std::string& flow, std::int64_t limit = -1);
  /// With no number it is the flow's latest, and with no flow the store's.
  RunRecord run(const Address& address);
  /// For commands that take a run and nothing longer.
  RunRecord run_only(std::string_view address);
  Plan plan(const RunRecord& run) { return plan_from_text(catalog().inputs_of(run.id).plan); }

  /// In the order of the plan's steps, then of indices. `prefix` selects a step, or some of its
  /// tasks by their first indices.
  std::vector<TaskRecord> tasks(const RunRecord& run, const std::string& prefix = "");
  TaskRecord task(const RunRecord& run, const std::string& name);
  /// The task `parameters` stands for the run's parameters, unless the flow has such a step.
  Artifact artifact(const Address& address);

  std::optional<AttemptRecord> last_attempt(const TaskRecord& task);
  std::string preview(const Artifact& artifact) const {
    return artifacts_.envelope(artifact).preview;
  }
  /// The foreach items and loop states that the task was run for.
  std::string describe_items(const TaskRecord& task) const;

 private:
  StoreFolder store_;
  ArtifactStore artifacts_;
  std::optional<Catalog> catalog_;
};

}  // namespace flowrun::cli
