#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace flowrun {

/// Numbers a run's tasks in the order that they became known.
using TaskId = std::int64_t;

using StudyId = std::size_t;

/// Of a run or a task.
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

}  // namespace flowrun
