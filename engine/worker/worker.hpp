#pragma once

#include <stdexcept>

#include "flow/plan_builder.hpp"
#include "worker/protocol.hpp"
#include "worker/socket.hpp"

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

/// What a process's end means for its task. `kills_before` is `out_of_memory_kills()` at its start.
Failure failure_of(const ExitStatus& status, std::uint64_t kills_before);

}  // namespace flowrun
