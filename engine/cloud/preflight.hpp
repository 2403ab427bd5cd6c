#pragma once

#include <map>
#include <string>

#include "executors/pools.hpp"
#include "run/job.hpp"

// What can be told of a job's steps in clouds without reaching any service.

namespace flowrun::cloud {

/// Throws a `UsageError` for what could not work: a step that fits no machine, a missing bucket or
/// region, a limit on a cost that is unknown.
void check_steps(const Job& job, Pools& pools);

/// What each would submit, by step.
std::map<std::string, Document> planned_submissions(const Job& job, Pools& pools);

}  // namespace flowrun::cloud
