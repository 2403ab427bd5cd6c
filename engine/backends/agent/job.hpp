#pragma once

#include "backends/agent/host_folder.hpp"

namespace flowrun::hosts {

/// Runs a job's attempt on this machine as a coordinator would, and writes down all that happens.
/// It needs the coordinator only to answer a trial. Run again, as after a preemption, it continues
/// from its last checkpoint. SIGUSR1 warns it of its scheduler's time limit.
void run_job(const JobFolder& folder);

}  // namespace flowrun::hosts
