#pragma once

#include "flow/plan_builder.hpp"
#include "model/code.hpp"

namespace flowrun {

/// Finds, in this process's executable, the code that each of the flow's steps can reach.
ProgramCode find_code_of(const WiredFlow& flow);

}  // namespace flowrun
