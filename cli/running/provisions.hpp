#pragma once

#include "catalog/store_folder.hpp"
#include "run/job.hpp"
#include "running/flow_source.hpp"

// What a run's steps need besides the flow's own executable.

namespace flowrun::cli {

/// Records in the plan the recipe of each conda environment that a step names. One that no longer
/// exists comes from `earlier`, as the copy of an active environment always does.
void record_environments(Plan& plan, const std::map<std::string, std::string>& earlier);

/// Installs those that local steps use.
void install_local_environments(Job& job);

/// Builds the flow with CUDA if it has a libtorch without, and a step goes to a remote GPU.
void provide_gpu_program(Job& job, const FlowSource& source, const StoreFolder& store);

}  // namespace flowrun::cli
