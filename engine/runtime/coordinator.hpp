#pragma once

#include "backends/hosts/remote_executor.hpp"
#include "runtime/observer.hpp"
#include "store/catalog.hpp"

namespace flowrun {

struct RunContext {
  const StoreFolder* store;
  Catalog* catalog;
  RunObserver* observer;
  /// Keyed by the names in the plan. The coordinator waits on the local executor, whose name is "".
  std::map<std::string, Executor*> executors;
  hosts::Spending* spending;
};

/// Carries out a run that the catalog has just created, and gives it as it ended. If it throws, the
/// run is left as a dead coordinator leaves it: crashed, and resumable. A run that reaches its
/// `max_cost` is cancelled, with that as its error.
RunRecord coordinate(const RunSpec& spec, const RunContext& context);

}  // namespace flowrun
