#pragma once

// Internal to flowrun: any release may change what is here.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <flowrun/artifacts/artifact.hpp>
#include <flowrun/artifacts/fields.hpp>

namespace flowrun {

/// For each metric, the step that its next point gets unless it names one.
using MetricSteps = std::map<std::string, std::int64_t>;

/// What a `Task` is told when it starts. The accessors of `Task` explain the fields.
struct TaskFacts {
  std::string run{};
  std::string name{};
  int attempt = 1;
  std::uint64_t seed = 0;
  int cpus = 1;
  std::vector<std::string> gpus{};
  bool require_gpu = false;
  std::optional<Artifact> checkpoint{};
  /// The metrics' steps as they were when the checkpoint was made.
  MetricSteps metric_steps{};
  std::int64_t grace_milliseconds = 0;
  /// The names of the step's secret variables.
  std::vector<std::string> secrets{};
  /// The names of the step's secrets, and of the user's credentials, which the task may inherit.
  std::vector<std::string> hidden_variables{};
  int rank = 0;
  /// Zero unless the step asks for `nodes`.
  int nodes = 0;
  /// Whether another rank speaks for the task, so that nothing this one makes is kept.
  bool is_helper = false;
  /// For a trial: the name of each objective, which may be empty, and of each constrained result.
  std::vector<std::string> objectives{};
  std::vector<std::string> constrained{};

  FLOWRUN_FIELDS(run, name, attempt, seed, cpus, gpus, require_gpu, checkpoint, metric_steps,
                 grace_milliseconds, secrets, hidden_variables, rank, nodes, is_helper, objectives,
                 constrained)
};

}  // namespace flowrun
