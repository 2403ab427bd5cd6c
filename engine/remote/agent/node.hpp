#pragma once

#include "remote/agent/site.hpp"
#include "remote/depot.hpp"

namespace flowrun::hosts {

/// Names the jobs that a container may be, with spaces between them.
inline constexpr const char* jobs_variable = "FLOWRUN_JOBS";

/// Holds the key to the secrets in the job's mailbox, if they travel that way.
inline constexpr const char* secrets_key_variable = "FLOWRUN_SECRETS_KEY";

/// Is a container's main process: takes its job from the depot, runs it, and sends back all that
/// happens. Throws if the job ended without a result.
void run_node(const Site& site, Depot& depot);

}  // namespace flowrun::hosts
