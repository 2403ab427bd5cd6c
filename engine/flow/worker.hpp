#pragma once

#include <stdexcept>

#include "flow/plan_builder.hpp"
#include "protocol/frames.hpp"

namespace flowrun {

/// Runs one attempt in this process: reads its spec, calls the step, and sends the result last.
/// Gives the process's exit status.
int work(const WiredFlow& flow, Socket& channel);

/// Ends a step with a failure of a kind other than `exception`.
class StepFailed : public std::runtime_error {
 public:
  explicit StepFailed(const Failure& failure)
      : runtime_error(failure.cause), kind_(failure.kind), code_(failure.code) {}
  Failure failure() const { return {kind_, what(), code_}; }

 private:
  Failure::Kind kind_;
  int code_;
};

/// Hands over the plan, then checks parameters and forks attempts until the coordinator hangs up.
/// It runs no step itself, so every attempt starts from the same clean process.
void serve(const WiredFlow& flow, Socket& coordinator);

/// The flowrun that started this program, else the one beside it, else the one on PATH.
fs::path find_coordinator();

}  // namespace flowrun
