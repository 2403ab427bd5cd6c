#pragma once

#include "runtime/observer.hpp"
#include "store/finder.hpp"

namespace flowrun {

struct DebugOptions {
  /// The words of a debugger, which the flow's executable follows.
  std::vector<std::string> debugger{};
  /// Uses the executable that the task ran in, and not today's.
  bool original = false;
};

/// Runs a stored task again on this terminal, with no limits and no retries. The observer hears
/// of it as of any task. If the debugger ends before the task has a result, the attempt fails as
/// `cancelled`. No stored run changes.
void debug_task(Finder& finder, const RunRecord& run, TaskRecord task, const DebugOptions& options,
                RunObserver& observer);

}  // namespace flowrun
