#pragma once

namespace flowrun {

/// Is a supervisor, which takes one attempt after another from its control connection. It has its
/// child `forker_process` start each worker, and holds the worker to its limits. When it reports,
/// or when the coordinator dies, no process of the attempt survives.
[[noreturn]] void supervise(int forker_process);

}  // namespace flowrun
