#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <flowrun/artifacts/artifact.hpp>
#include <flowrun/detail/task_facts.hpp>
#include <flowrun/domain.hpp>

#include "model/goals.hpp"
#include "model/status.hpp"

// The catalog's rows. Times are seconds since 1970.

namespace flowrun {

/// The coordinator of a run, identified well enough that no later process is taken for it.
struct Owner {
  std::string user{};
  std::string host{};
  /// The boot and the process namespace: where `process` has a meaning.
  std::string boot{};
  int process = 0;
  std::uint64_t process_start = 0;

  static Owner this_process();
};

/// A coordinator renews its heartbeat this often.
inline constexpr std::chrono::seconds heartbeat_period{10};

/// Asks the kernel if the owner is on this machine, and trusts a recent heartbeat if it is not.
bool is_alive(const Owner& owner, double heartbeat);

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
  /// The digest of the flow's executable.
  Digest code{};
  std::string folder{};
  /// Empty outside a git checkout.
  std::string git_commit{};
  bool git_dirty = false;

  std::string name() const { return flow + "/" + std::to_string(number); }
};

/// The part of a `RunRecord` that a list of runs shows.
struct RunBrief {
  RunId id = 0;
  std::string name{};
  Status status = Status::running;
  double started = 0;
  std::optional<double> finished{};
  std::vector<std::string> tags{};
  std::string source{};

  static RunBrief of(const RunRecord& run) {
    return {run.id, run.name(), run.status, run.started, run.finished, run.tags, run.source};
  }
};

struct ParameterRecord {
  Artifact value{};
  /// For files and folders: where they were read from.
  std::vector<std::string> paths{};

  FLOWRUN_FIELDS(value, paths)
};

using Parameters = std::map<std::string, ParameterRecord>;

/// What a run was asked to do. Kept apart from `RunRecord`, so that listing runs stays quick.
struct RunInputs {
  /// The plan as text, with the overrides applied.
  std::string plan{};
  Parameters parameters{};
  /// Each `--with`, as typed.
  std::vector<std::string> overrides{};
  /// The steps that `resume --from` reached. Results from before this run no longer count for them.
  std::set<std::string> forced_steps{};
  std::optional<int> max_workers{};
  bool require_gpu = false;

  std::map<std::string, Artifact> parameter_values() const;
};

struct Metric {
  std::string name;
  std::int64_t step = 0;
  double value = 0;
  /// Seconds since 1970.
  double time = 0;

  FLOWRUN_FIELDS(name, step, value, time)
};

struct NamedArtifact {
  std::string name;
  Artifact artifact;

  FLOWRUN_FIELDS(name, artifact)
};

/// Ends the name of a kept artifact that would otherwise share its name with a result.
inline constexpr std::string_view kept_suffix = "-kept";

struct Suggestion {
  std::string name;
  Domain domain;
  Scalar value;

  void serialize(auto& archive) { archive(name, domain, value); }
};

struct TaskLocation {
  RunId run = 0;
  TaskId task = 0;

  bool operator==(const TaskLocation&) const = default;
};

/// What a task has beyond others if it is a trial. Its scores are among its artifacts, and its
/// reports are metrics.
struct TrialRecord {
  /// The direction of the first objective.
  bool maximize = false;
  std::vector<Suggestion> suggestions{};
  /// The time that the study had taken, over all runs, when this trial ended.
  double study_seconds = 0;
  Goals goals{};

  void serialize(auto& archive) { archive(maximize, suggestions, study_seconds, goals); }
};

struct TaskRecord {
  TaskLocation location{};
  /// Where the task really ran, and so where its attempts, logs and metrics are.
  TaskLocation origin{};
  std::string name{};
  Status status = Status::pending;
  /// Whether the run goes on if this task fails.
  bool caught = false;
  int attempts = 0;
  /// Known once the task's inputs are.
  std::optional<Digest> key{};
  /// The digest of the executable that the task ran in.
  Digest code{};
  /// The fingerprint of the `Code` that the task can reach, if known.
  std::optional<Digest> fingerprint{};
  /// Whether `resume --reuse` kept this result, or one that it was made from, from older code.
  bool older_code = false;

  /// The items of the foreach blocks around the task and the states of the loops, outermost first.
  std::vector<Artifact> items{};
  std::vector<Artifact> inputs{};
  /// The step's results in order, then what it kept.
  std::vector<NamedArtifact> artifacts{};
  std::optional<Artifact> checkpoint{};
  MetricSteps metric_steps{};
  std::optional<TrialRecord> trial{};

  bool reused() const { return origin != location; }
  std::string step() const { return name.substr(0, name.find('.')); }
  /// Its name without its last index. For a trial, that names its study.
  std::string family() const { return name.substr(0, name.rfind('.')); }
  std::vector<std::size_t> indices() const;
};

struct AttemptRecord {
  TaskLocation task{};
  int number = 0;
  std::string executor{};
  /// The GPUs that the attempt held.
  std::vector<std::string> devices{};
  double started = 0;
  std::optional<double> finished{};
  std::optional<Failure> failure{};
  std::uint64_t peak_memory = 0;

  // Only on a remote executor:
  std::string job{};
  /// The host that the job was given to. With several ranks, that of each, with spaces between.
  std::optional<std::string> host{};
  /// The machine that the job began on.
  std::string machine{};

  /// By rank. Empty unless there is a `host`.
  std::vector<std::string> hosts() const;
  /// Whether the attempt's job is still to be heard from, once its run has ended.
  bool may_be_running() const {
    return host && (!finished || (failure && failure->kind == Failure::Kind::unreachable));
  }
};

/// The name of the job that runs this rank of an attempt.
inline std::string job_of_rank(const std::string& job, std::size_t rank) {
  return rank == 0 ? job : "r" + std::to_string(rank) + "-" + job;
}

struct MetricRecord {
  TaskLocation task{};
  Metric metric{};
};

/// Selects the runs that meet all of its conditions. What is left empty is no condition.
struct RunFilter {
  using Parameters = std::map<std::string, Artifact>;

  std::string flow{};
  /// A run must have one of these statuses.
  std::vector<Status> statuses{};
  /// A run must have all of these tags.
  std::vector<std::string> tags{};
  std::string user{};
  /// In seconds since 1970.
  std::optional<double> started_after{};
  std::optional<double> started_before{};
  std::optional<RunId> resumed_from{};
  /// This function must not use the catalog.
  std::function<bool(const Parameters&)> accepts_parameters{};

  /// A page of the selected runs, newest first. A negative limit is none.
  std::int64_t limit = -1;
  std::int64_t offset = 0;
};

std::vector<std::string> run_status_names();
/// Throws `UsageError` unless `name` is among the `run_status_names`.
Status parse_run_status(const std::string& name);

/// A stretch of time on a cloud's machine, charged to a whole machine or to an attempt.
struct Charge {
  /// The name of the machine or of the job.
  std::string name{};
  std::optional<TaskId> task{};
  /// Whether this charge is part of a machine's own, and so adds nothing to the run's cost.
  bool is_share = false;
  std::string machine_type{};
  /// Dollars, if the price is known.
  std::optional<double> hourly{};
  double started = 0;
  std::optional<double> finished{};
};

struct Cost {
  double seconds = 0;
  /// For the time whose price is known.
  double dollars = 0;
  bool is_complete = true;

  /// An unfinished charge counts until `now`.
  void add(const Charge& charge, double now);
  /// "$1.25", "at least $1.25", or "no price".
  std::string describe() const;
};

/// Cents, or more digits for less than a cent.
std::string format_dollars(double dollars);

/// What a run is estimated to have cost.
struct Bill {
  /// Nothing if the run used no cloud.
  std::optional<Cost> total{};
  std::map<TaskId, Cost> tasks{};
  std::vector<std::pair<Charge, Cost>> machines{};
};

}  // namespace flowrun
