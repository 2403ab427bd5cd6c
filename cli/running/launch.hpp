#pragma once

#include "running/run_options.hpp"
#include "runtime/runtime.hpp"

namespace flowrun::cli {

class Detachment;

/// Runs or forecasts what the options ask for, prints the outcome, and gives the exit status.
int launch(Launcher& launcher, const RunOptions& options, Detachment& detachment);

}  // namespace flowrun::cli
