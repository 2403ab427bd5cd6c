#pragma once

#include <functional>
#include <vector>

#include "worker/socket.hpp"

namespace flowrun {

/// Becomes the supervisor of one attempt, given the descriptors of its `StartAttempt`. It starts
/// the worker, holds it to its limits, and adopts whatever it leaves behind, so that when it
/// reports, or when the coordinator dies, no process of the attempt survives.
///
/// `work` is the worker, if that may be a plain fork; otherwise the executable is started anew.
[[noreturn]] void supervise(std::vector<Descriptor> descriptors, bool may_fork_worker,
                            const std::function<int(Socket& channel)>& work);

}  // namespace flowrun
