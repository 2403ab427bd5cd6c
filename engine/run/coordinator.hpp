#pragma once

#include <functional>

#include "catalog/catalog.hpp"
#include "catalog/store_folder.hpp"
#include "executors/executors.hpp"
#include "run/job.hpp"
#include "run/observer.hpp"

namespace flowrun {

/// What a coordinator works with.
struct RunContext {
  const StoreFolder* store;
  Catalog* catalog;
  Executors* executors;
  RunObserver* observer;
  /// How often the user has asked to stop. The second time, tasks get no grace.
  std::function<int()> interrupts = [] { return 0; };
};

/// Runs a job whose run the catalog has just created, and gives the run as it ended. If it throws,
/// the run is left as a dead coordinator leaves it: crashed, and resumable. One that reaches its
/// `max_cost` is cancelled, with that as its error.
RunRecord coordinate(const Job& job, const RunContext& context);

}  // namespace flowrun
