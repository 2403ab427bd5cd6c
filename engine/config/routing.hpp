#pragma once

#include "config/config.hpp"
#include "plan/plan.hpp"

namespace flowrun {

/// Gives each step that names no executor that of the first route that fits it. Afterwards the
/// local executor's name is empty. Throws a `UsageError` for an executor that is not configured.
void route_steps(Plan& plan, const Config& config);

}  // namespace flowrun
