#pragma once

#include "inspecting/browser.hpp"
#include "running/run_options.hpp"
#include "running/signals.hpp"
#include "runtime/runtime.hpp"

namespace flowrun::cli {

/// The task, its foreach item, the cause, and the last lines of its log.
std::string describe_failure(Browser& browser, const TaskRecord& task);

/// Runs or forecasts what the options ask for, prints the outcome, and gives the exit status.
int launch(Launcher& launcher, const RunOptions& options, Detachment& detachment);

}  // namespace flowrun::cli
