#pragma once

#include "flow/plan_builder.hpp"
#include "worker/socket.hpp"

namespace flowrun {

/// Hands over the plan, then checks parameters and forks attempts until the coordinator hangs up.
/// It runs no step itself, so every attempt starts from the same clean process.
void serve(const WiredFlow& flow, Socket& coordinator);

}  // namespace flowrun
