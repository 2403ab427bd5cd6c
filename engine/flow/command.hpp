#pragma once

#include <flowrun/support/process.hpp>

#include "flow/outputs.hpp"

namespace flowrun {

/// Runs a program in the worker's place, saves its outputs from time to time, and throws
/// `StepFailed` unless it succeeds. If the task is told to stop, it returns only once all of the
/// program's processes have ended, or have been killed at the end of the grace.
///
/// `read_output` is given the program's standard output, on another thread. If it throws, the
/// program is stopped in the same way.
void run_program(Task& task, Command command, Outputs& outputs,
                 const ChunkHandler& read_output = {});

}  // namespace flowrun
