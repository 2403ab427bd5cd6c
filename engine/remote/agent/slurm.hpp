#pragma once

#include "remote/agent/backend.hpp"

namespace flowrun::hosts {

std::unique_ptr<Backend> make_slurm_backend(Greet settings);

/// The user's own come first, so that a step's needs win over them.
Names sbatch_options(const Greet& settings, const Executor::Attempt& attempt);

/// From `squeue`'s state and reason. The state is empty for a job that it does not list.
JobStatus slurm_status(std::string_view state, std::string_view reason);

}  // namespace flowrun::hosts
