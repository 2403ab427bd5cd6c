#pragma once

#include "remote/agent/backend.hpp"

namespace flowrun::hosts {

std::unique_ptr<Backend> make_slurm_backend(Greet settings);

/// The user's own win over flowrun's defaults, and a step's needs over those.
Names sbatch_options(const Greet& settings, const Executor::Attempt& attempt);

/// For a job that has been warned of its time limit: how much longer it may go on before it stops
/// to save its work. `time_left` is as `squeue` writes it.
std::chrono::seconds time_until_saving(std::string_view time_left, std::chrono::seconds elapsed);

// These two are for the job itself.
std::string own_time_left();
/// False if Slurm refuses.
bool requeue_own_job();

/// From `squeue`'s state and reason. The state is empty for a job that it does not list.
JobStatus slurm_status(std::string_view state, std::string_view reason);

}  // namespace flowrun::hosts
