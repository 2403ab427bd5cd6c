#pragma once

#include <string>
#include <string_view>

#include "model/plan.hpp"
#include "store/catalog.hpp"
#include "store/store_folder.hpp"

namespace flowrun {

/// `FLOW/RUN/TASK/ARTIFACT`, or a prefix of it. What is left out is empty.
struct Address {
  static constexpr std::string_view latest = "latest";
  static constexpr std::string_view latest_successful = "latest-successful";
  /// `@TAG` is the newest run with that tag.
  static constexpr char tag_mark = '@';
  /// Stands for a task whose artifacts are the scripts that are kept with the run.
  static constexpr std::string_view code_task = "code";

  /// Empty for any flow, if the address starts with one of the names above.
  std::string flow;
  std::string run;
  std::string task;
  std::string artifact;

  /// Throws `UsageError`.
  static Address parse(std::string_view text);
  static bool names_run(std::string_view word);
};

/// Finds what addresses name in a store, with no need of any flow's executable. What cannot be
/// found is a `UsageError` that suggests what is there.
class Finder {
 public:
  explicit Finder(StoreFolder store = StoreFolder::locate());

  const StoreFolder& store() const { return store_; }
  Catalog& catalog();
  ArtifactStore& artifacts() { return artifacts_; }
  const ArtifactStore& artifacts() const { return artifacts_; }

  /// Newest first.
  std::vector<RunRecord> runs(const RunFilter& filter);
  /// An empty `flow` is all flows.
  std::vector<RunRecord> runs(const std::string& flow, std::int64_t limit = -1) {
    return runs({.flow = flow, .limit = limit});
  }
  /// An address with no run means the flow's latest run, and one with no flow the store's latest.
  RunRecord run(const Address& address);
  /// Finds a run, and refuses an address that goes on to a task or an artifact.
  RunRecord run_only(std::string_view address);
  Plan plan(const RunRecord& run) { return plan_from_text(catalog().inputs_of(run.id).plan); }

  /// In the order of the plan's steps, then of indices. `prefix` selects a step, or some of its
  /// tasks by their first indices.
  std::vector<TaskRecord> tasks(const RunRecord& run, const std::string& prefix = "");
  TaskRecord task(const RunRecord& run, const std::string& name);

  /// The task `parameters` stands for the run's parameters, unless the flow has such a step.
  Artifact artifact(const Address& address);
  /// Also refuses an artifact of any other type.
  Artifact artifact(const Address& address, const std::string& type);
  /// All that can be addressed under a task's name. Nothing if there is no such task.
  std::optional<std::vector<NamedArtifact>> artifacts_of(const RunRecord& run,
                                                         const std::string& task);
  /// What a task has of the state that earlier steps passed on. An address reaches these too.
  std::vector<NamedArtifact> inherited_by(const RunRecord& run, const std::string& task);
  std::optional<Artifact> find_artifact(const RunRecord& run, const std::string& task,
                                        const std::string& name);

 private:
  void refuse_if_dropped(const RunRecord& run, const Address& address);

  StoreFolder store_;
  ArtifactStore artifacts_;
  std::optional<Catalog> catalog_;
};

}  // namespace flowrun
