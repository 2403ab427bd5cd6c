#pragma once

#include <flowrun/support/files.hpp>

#include "scheduler/scheduler.hpp"

namespace flowrun {

/// What this process may use, within its affinity, its cgroups and its limit on open files.
/// Without `workers`, there is one per core.
Capacity machine_capacity(std::optional<int> workers);

/// Lowers `capacity` to the limits of each cgroup that `memberships` (the text of
/// /proc/self/cgroup) names under `mount`, and of their parents. Both versions of cgroups work.
void limit_to_cgroups(Capacity& capacity, std::string_view memberships, const fs::path& mount);

}  // namespace flowrun
