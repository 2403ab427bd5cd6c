#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "catalog/owner.hpp"
#include "scheduler/status.hpp"
#include "tuning/history.hpp"
#include "worker/protocol.hpp"

// The catalog's rows. Times are seconds since 1970.

namespace flowrun {

/// Grows with each run in a store, and is never used twice.
using RunId = std::int64_t;

struct RunRecord {
  RunId id = 0;
  std::string flow{};
  std::int64_t number = 0;
  Status status = Status::running;
  /// What went wrong, if no task's failure says it.
  std::string error{};
  std::optional<RunId> resumed_from{};
  std::uint64_t seed = 0;
  double started = 0;
  std::optional<double> finished{};
  Owner owner{};
  std::vector<std::string> tags{};

  /// How to find the flow again: a shipped flow's name, or an absolute path.
  std::string source{};
  /// The digest of its executable.
  Digest code{};
  std::string folder{};
  /// Empty outside a git checkout.
  std::string git_commit{};
  bool git_dirty = false;

  std::string name() const { return flow + "/" + std::to_string(number); }
};

/// What a list of runs shows of each.
struct RunBrief {
  RunId id = 0;
  std::string name{};
  Status status = Status::running;
  double started = 0;
  std::optional<double> finished{};
  std::vector<std::string> tags{};

  static RunBrief of(const RunRecord& run) {
    return {run.id, run.name(), run.status, run.started, run.finished, run.tags};
  }
};

struct ParameterRecord {
  Artifact value{};
  /// For files and folders: where they were read from.
  std::vector<std::string> paths{};
};

/// What a run was asked to do. Kept apart from `RunRecord`, so that listing runs stays quick.
struct RunInputs {
  /// With the overrides applied.
  std::string plan{};
  std::map<std::string, ParameterRecord> parameters{};
  /// Each `--with`, as typed.
  std::vector<std::string> overrides{};
  /// The steps that `resume --from` reached. Results from before this run no longer count for them.
  std::set<std::string> forced_steps{};
  std::optional<int> max_workers{};
  bool require_gpu = false;

  std::map<std::string, Artifact> parameter_values() const;
};

struct TaskLocation {
  RunId run = 0;
  TaskId task = 0;

  bool operator==(const TaskLocation&) const = default;
};

/// What a task has beyond others if it is a trial. Its score is its first artifact, and its reports
/// are a metric.
struct TrialRecord {
  bool maximize = false;
  std::vector<Suggestion> suggestions{};
  /// The time that its study had taken when it ended, over all runs.
  double study_seconds = 0;

  void serialize(auto& archive) { archive(maximize, suggestions, study_seconds); }
};

struct TaskRecord {
  TaskLocation location{};
  /// Where it really ran, and so where its attempts, logs and metrics are.
  TaskLocation origin{};
  std::string name{};
  Status status = Status::pending;
  /// Whether a failure of it lets the run go on.
  bool caught = false;
  int attempts = 0;
  /// Known once its inputs are.
  std::optional<Digest> key{};
  /// The executable that it ran in.
  Digest code{};
  /// Of the `Code` that it can reach. Nothing if that is not known.
  std::optional<Digest> fingerprint{};
  /// Whether `resume --reuse` kept it from older code, or it was made from what was kept so.
  bool older_code = false;

  /// The items of the foreach blocks around it and the states of the loops, outermost first.
  std::vector<Artifact> items{};
  std::vector<Artifact> inputs{};
  /// The step's results in order, then what it kept.
  std::vector<NamedArtifact> artifacts{};
  std::optional<Artifact> checkpoint{};
  MetricSteps metric_steps{};
  std::optional<TrialRecord> trial{};

  bool reused() const { return origin != location; }
  std::string step() const { return name.substr(0, name.find('.')); }
  std::vector<std::size_t> indices() const;
};

struct AttemptRecord {
  TaskLocation task{};
  int number = 0;
  std::string executor{};
  /// The GPUs that it held.
  std::vector<std::string> devices{};
  double started = 0;
  std::optional<double> finished{};
  std::optional<Failure> failure{};
  std::uint64_t peak_memory = 0;

  // Only on a remote executor:
  std::string job{};
  /// That it was given to.
  std::optional<std::string> host{};
  /// That it began on.
  std::string machine{};

  /// Whether its job is still to be heard from, once its run has ended.
  bool may_be_running() const {
    return host && (!finished || (failure && failure->kind == Failure::Kind::unreachable));
  }
};

struct MetricRecord {
  TaskLocation task{};
  Metric metric{};
};

}  // namespace flowrun
