#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <flowrun/artifacts/fields.hpp>
#include <flowrun/support/process.hpp>

namespace flowrun {

/// Numbers a run's tasks in the order that they became known.
using TaskId = std::int64_t;

using StudyId = std::size_t;

/// The status of a run or a task.
enum class Status : std::uint8_t {
  pending,
  running,
  succeeded,
  failed,
  cancelled,
  crashed,
  skipped,
  pruned
};

inline constexpr std::array<std::string_view, 8> status_names{
    "pending", "running", "succeeded", "failed", "cancelled", "crashed", "skipped", "pruned"};

inline std::string_view name_of(Status status) {
  return status_names.at(static_cast<std::size_t>(status));
}

/// Why an attempt gave no result.
struct Failure {
  /// The catalog stores these numbers.
  enum class Kind : std::uint8_t {
    exception = 0,
    exit = 1,
    signal = 2,
    timeout = 3,
    out_of_memory = 4,
    cancelled = 5,
    /// What ran the attempt broke down, through no fault of the step.
    lost = 6,
    /// The executor could not be reached, or could not take the attempt. Its job may still run.
    unreachable = 7,
    /// The attempt's machine was taken away: a spot machine reclaimed, a pod evicted.
    preempted = 8,
  };

  Kind kind = Kind::exception;
  /// Follows the task's name in a sentence: "threw: no such file".
  std::string cause{};
  /// The exit status or the signal's number.
  int code = 0;

  FLOWRUN_FIELDS(kind, cause, code)
};

/// What a process's end means for its task. `kills_before` is `out_of_memory_kills()` at its start.
Failure failure_of(const ExitStatus& status, std::uint64_t kills_before);

/// The inverse of `name_of`. Throws for any other text.
Status status_named(std::string_view name);

}  // namespace flowrun
