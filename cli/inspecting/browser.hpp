#pragma once

#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/error.hpp>

#include "model/records.hpp"
#include "store/finder.hpp"
#include "store/loss_check.hpp"

namespace flowrun::cli {

/// A `Finder` that also puts what it finds into words.
class Browser : public Finder {
 public:
  explicit Browser(StoreFolder store = StoreFolder::locate()) : Finder(std::move(store)) {}

  std::optional<AttemptRecord> last_attempt(const TaskRecord& task);
  /// Describes an artifact for a listing. If the artifact cannot be read, the preview says so.
  Envelope outline(const Artifact& artifact) const;
  std::string preview(const Artifact& artifact) const { return outline(artifact).preview; }
  /// What stands for an artifact that cannot be read. The first such cause is told to the user.
  Envelope outline_of_unreadable(const Artifact& artifact, const Error& cause) const;
  /// The foreach items and loop states that the task was run for.
  std::string describe_items(const TaskRecord& task) const;

 private:
  mutable bool has_told_cause_ = false;
  mutable Outages outages_;
};

/// Has the filter accept only runs whose parameters meet all the conditions, such as `epochs=3`,
/// `rates=0.1,0.01`, `optimizer!=sgd` or `rate<1e-3`. A value is written as it would be to run the
/// flow, and a file goes by its name. A run that lacks the parameter meets no condition on it.
/// Throws `UsageError` if a condition is malformed. `store` must outlive the filter.
void require_parameters(RunFilter& filter, const std::vector<std::string>& conditions,
                        const ArtifactStore& store);

/// `TASK/ARTIFACT` or `parameters/NAME`: what to look up in each run of a listing.
struct RunColumn {
  std::string task;
  std::string artifact;

  /// Throws `UsageError` if the text has neither form.
  static RunColumn parse(const std::string& text);
  std::string name() const { return task + "/" + artifact; }
  std::optional<Artifact> in(Browser& browser, const RunRecord& run) const {
    return browser.find_artifact(run, task, artifact);
  }
};

/// Numbers, strings and bools are ordered. Runs with anything else in the column, or nothing, come
/// last; equal ones keep their order. Throws `UsageError` if no run has anything to be sorted by.
void sort_runs(Browser& browser, std::vector<RunRecord>& runs, const RunColumn& column,
               bool ascending);

}  // namespace flowrun::cli
