#pragma once

#include "flow/plan_builder.hpp"
#include "protocol/socket.hpp"

namespace flowrun {

/// Hands over the plan, then checks parameters and forks attempts until the coordinator hangs up.
/// It runs no step itself, so every attempt starts from the same clean process.
void serve(const WiredFlow& flow, Socket& coordinator);

/// The flowrun that started this program, else the one beside it, else the one on PATH.
fs::path find_coordinator();

}  // namespace flowrun
