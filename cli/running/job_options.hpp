#pragma once

#include <string>
#include <vector>

#include "run/job.hpp"
#include "running/run_options.hpp"

// From what the user asked for to the job that does it.

namespace flowrun::cli {

/// Applies options and routes to a job that has its plan, run and configuration, and finds its
/// resources. `earlier` is of the run that it resumes, if any. Throws `UsageError`.
void apply_options(Job& job, const RunOptions& options, const RunInputs& earlier);

/// Gives a step a copy of the active conda environment, which `resume` inherits.
void use_active_environment(Job& job, const std::string& step);

/// Applies those of an earlier run's overrides whose steps still exist, and gives them.
std::vector<std::string> inherit_overrides(const std::vector<std::string>& earlier, Plan& plan);

}  // namespace flowrun::cli
