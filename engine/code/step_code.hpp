#pragma once

#include "code/code.hpp"
#include "flow/plan_builder.hpp"

namespace flowrun {

/// Finds, in this process's executable, the code that each of the flow's steps can reach.
ProgramCode find_code_of(const WiredFlow& flow);

}  // namespace flowrun
