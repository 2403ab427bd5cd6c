#pragma once

#include "catalog/records.hpp"
#include "plan/plan.hpp"

namespace flowrun::cli {

/// Notes the commit, and whether files differ from it, of the checkout that the flow's source is in
/// or, failing that, of the current one. Outside a checkout it notes nothing.
void record_git_state(RunRecord& run, const Plan& plan);

}  // namespace flowrun::cli
