#pragma once

#include "run/job.hpp"
#include "running/run_options.hpp"

namespace flowrun::cli {

/// Tells a job of `exec` or `sweep`, once it has its parameters, which command it runs. A command
/// on another machine gets a copy of its folder, or of `other_folder`. A resumed one gets a new
/// copy, or none if it now runs here, so that it sees what a fresh run would.
void describe_command(Job& job, ArtifactStore& store, const RunOptions& options,
                      const std::optional<fs::path>& other_folder);

}  // namespace flowrun::cli
