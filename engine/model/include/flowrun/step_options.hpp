#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace flowrun {

/// As `cpus`: every core that the run may use.
inline constexpr int all_cpus = -1;

/// A step's `version`, written as a number or as text.
struct Version {
  Version() = default;
  Version(int number) : text(std::to_string(number)) {}
  Version(const char* name) : text(name) {}
  Version(std::string name) : text(std::move(name)) {}

  std::string text;
};

/// What a step needs and how it is run. Only `version`, `environment`, `conda` and `same_seed`
/// affect reuse.
struct StepOptions {
  /// Cores to reserve, and the number of threads that libtorch and OpenMP use. A step that does not
  /// say takes one worker and runs one thread.
  int cpus = 0;
  /// Bytes to reserve. A task that uses more is stopped, as it would be on a cluster.
  std::uint64_t memory = 0;
  /// Whole GPUs, or a fraction of one.
  double gpus = 0;
  /// Bytes of device memory that the task needs on each of its GPUs.
  std::uint64_t gpu_memory = 0;

  /// Further attempts after a failure.
  int retries = 0;
  /// The wait before the first retry. It doubles with each one, up to ten minutes.
  std::chrono::milliseconds backoff{1000};
  /// Multiplies `memory` for the retry after a task ran out of it.
  double memory_growth = 1;
  /// The longest that one attempt may run. Zero is no limit.
  std::chrono::milliseconds timeout{};
  /// The time between SIGTERM and SIGKILL, in which a task that is being stopped can save its work.
  std::chrono::milliseconds grace{30'000};

  /// Reuses the results of any earlier run with the same inputs and code, not only of the run
  /// resumed.
  bool cache = false;
  /// Change it to have `resume` run the step again, for a change that is not in its code.
  Version version{};
  std::map<std::string, std::string> environment{};
  /// Variables that only this step is given. Their values are never stored.
  std::vector<std::string> secrets{};
  /// The name of a conda environment for the programs that the step runs.
  std::string conda{};
  /// Where the step runs: "local", or a name from flowrun.toml. If empty, the routes there decide.
  std::string executor{};
  /// The most tasks of this step that run at once. Zero is no limit.
  int max_parallel = 0;
  /// Starts each task on so many machines at once, each with the resources above, and with the
  /// variables that `torch.distributed` and `torchrun` read. Zero is one machine without them.
  int nodes = 0;
  /// Gives the task a seed that follows from the run's alone, so that the branches of a sweep start
  /// from the same weights and see the same batches.
  bool same_seed = false;
  /// Drops the step's large results once the steps that take them are done. A resume that needs
  /// them runs the step again.
  bool temporary = false;
};

/// Sizes in bytes, such as `4_GiB`, after `using namespace flowrun::literals`.
inline namespace literals {

// NOLINTBEGIN(readability-identifier-naming): units keep their case
constexpr std::uint64_t operator""_MiB(unsigned long long count) { return count << 20; }
constexpr std::uint64_t operator""_GiB(unsigned long long count) { return count << 30; }
// NOLINTEND(readability-identifier-naming)

}  // namespace literals
}  // namespace flowrun
