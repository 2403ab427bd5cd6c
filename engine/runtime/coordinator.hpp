#pragma once

#include "backends/hosts/remote_executor.hpp"
#include "runtime/observer.hpp"
#include "store/catalog.hpp"

namespace flowrun {

/// What a coordinator works with.
struct RunContext {
  const StoreFolder* store;
  Catalog* catalog;
  RunObserver* observer;
  /// By the names that the plan's steps have for them. The local one has the empty name, and is the
  /// one that the coordinator waits on.
  std::map<std::string, Executor*> executors;
  hosts::Spending* spending;
};

/// Carries out a run that the catalog has just created, and gives it as it ended. If it throws, the
/// run is left as a dead coordinator leaves it: crashed, and resumable. A run that reaches its
/// `max_cost` is cancelled, with that as its error.
RunRecord coordinate(const RunSpec& spec, const RunContext& context);

}  // namespace flowrun
