#pragma once

#include <flowrun/artifacts/values.hpp>

#include "model/code.hpp"
#include "model/records.hpp"
#include "store/database.hpp"
#include "store/tags.hpp"

namespace flowrun {

/// The record of all runs in a store. Only coordinators and the command line open it.
///
/// Statuses that come out are truthful: a run whose coordinator is dead is `crashed`, and so are
/// the tasks that it was running.
class Catalog {
 public:
  explicit Catalog(const fs::path& path);

  const fs::path& path() const { return database_.path(); }
  bool is_read_only() const { return database_.is_read_only(); }
  void copy_to(const fs::path& file) { database_.copy_to(file); }

  /// Makes the changes in `changes` durable together.
  void transaction(const std::function<void()>& changes) { database_.transaction(changes); }

  /// Gives the run its id and its flow's next number. A run that resumes another becomes the only
  /// owner of the unfinished work: it throws a `UsageError` if a live run has that work, and
  /// disowns those that have crashed.
  void create_run(RunRecord& run, const RunInputs& inputs);
  /// For a run that counts as crashed. If its coordinator lives after all, it can write no more.
  void disown(RunId run);
  /// Stores the run's status, error and end.
  void finish_run(const RunRecord& run);
  /// Comes first in each of a coordinator's transactions. Throws if the run has been disowned.
  void renew_heartbeat(RunId run);
  void request_cancel(RunId run);
  bool cancel_requested(RunId run);
  struct TagEdit {
    std::vector<std::string> added{};
    std::vector<std::string> removed{};
    /// Also taken off the flow's other runs.
    std::vector<std::string> moved{};
  };
  void change_tags(RunId run, const TagEdit& edit);
  /// Newest first. An empty `flow` is all flows.
  std::vector<TagChange> tag_history(const std::string& flow) {
    return tag_changes(database_, flow);
  }

  RunRecord run(RunId id);
  /// Nothing if the run has been removed.
  std::optional<RunRecord> find_run(RunId id);
  std::optional<RunRecord> find_run(const std::string& flow, std::int64_t number);
  /// Newest first. An empty `flow` is all flows, and a negative `limit` none.
  std::vector<RunRecord> runs(const std::string& flow = "", std::int64_t limit = -1) {
    return runs({.flow = flow, .limit = limit});
  }
  /// Newest first.
  std::vector<RunRecord> runs(const RunFilter& filter);
  /// Selects the same runs as `runs(filter)`, several times as fast.
  std::vector<RunBrief> briefs(const RunFilter& filter);
  std::vector<std::string> flows();
  /// The tags in use, sorted. An empty `flow` is all flows.
  std::vector<std::string> tags(const std::string& flow);
  RunInputs inputs_of(RunId run);
  /// Whether the artifact is a parameter of a run that has not been removed.
  bool has_parameter(const Artifact& value);
  std::set<std::string> forced_steps_of(RunId run);

  // Each `save` replaces the record's earlier row, if any.
  void save(const TaskRecord& task);
  void save(const AttemptRecord& attempt);
  void save(const MetricRecord& point);
  void save(RunId run, const Charge& charge);
  /// Gives a task that continues from a checkpoint the points recorded by the task that wrote it.
  void copy_metrics(TaskLocation from, TaskLocation to);

  std::vector<TaskRecord> tasks(const RunRecord& run);
  /// The tasks that have begun, and have no result.
  std::vector<TaskRecord> unfinished_tasks(const RunRecord& run);
  /// The tasks of these runs that have this key, and succeeded or were pruned.
  std::vector<TaskRecord> results_in(const std::vector<RunId>& runs, const Digest& key);
  /// Quickly visits all tasks, and then all attempts, as they are at one moment. A task has only
  /// its location, the run of its origin, its name and its status.
  void survey(const RunRecord& run, const std::function<void(const TaskRecord&)>& on_task,
              const std::function<void(const AttemptRecord&)>& on_attempt);
  /// What the attempts of each of the run's reused tasks took together, in the run that made them.
  std::vector<std::pair<TaskId, double>> seconds_of_reused_tasks(RunId run);
  Bill bill(const RunRecord& run);
  std::optional<TaskRecord> find_task(const RunRecord& run, const std::string& name);
  /// The cache: for each fingerprint, the newest success or pruned trial with this key in any run.
  /// It holds nothing that is marked as being from older code.
  std::vector<TaskRecord> find_results(const Digest& key);
  /// The attempts that were given to a host.
  std::vector<AttemptRecord> jobs_of(RunId run);
  // `attempts` and `metrics` take a task's `origin`, not its `location`.
  std::vector<AttemptRecord> attempts(TaskLocation origin);
  std::vector<Metric> metrics(TaskLocation origin);
  /// Like `metrics`, in bounded memory.
  void visit_metrics(TaskLocation origin, const std::function<void(const Metric&)>& visit);

  struct StepFingerprint {
    std::string step{};
    std::optional<Digest> fingerprint{};
  };
  void save(RunId run, const Code& code);
  std::optional<Code> find_code(const Digest& fingerprint);
  std::vector<Code> codes_of(RunId run);
  /// The copies of the flow's source files and of its commands' scripts, by their names.
  std::map<std::string, Artifact> kept_code(RunId run);
  /// The distinct pairs of step and fingerprint among the tasks that have done any work.
  std::vector<StepFingerprint> fingerprints_of(RunId run);
  /// The steps that have a task which is marked as being from older code.
  std::vector<std::string> steps_from_older_code(RunId run);

 private:
  std::set<RunId> unfinished_line_of(RunRecord last);
  void claim_work_of(RunId resumed);
  std::vector<RunRecord> select_runs(const std::string& condition, const std::vector<Cell>& values);
  struct RunQuery;
  /// What follows `FROM runs` to select the filter's page.
  RunQuery query_for(const RunFilter& filter);
  /// Like `query_for`, but ignores the filter's parameters and page, which SQL cannot always apply.
  RunQuery conditions_of(const RunFilter& filter);
  /// Those that are stored as running, but have crashed.
  std::vector<RunId> abandoned_runs();

  Database database_;
};

}  // namespace flowrun
