#pragma once

#include <memory>

#include "catalog/store_folder.hpp"
#include "config/config.hpp"
#include "executors/local_executor.hpp"
#include "run/spending.hpp"

namespace flowrun {

class Pools;
namespace hosts {
class RemoteExecutor;
}

/// All of a run's executors, by name.
class Executors {
 public:
  /// All that it is given must outlive it.
  Executors(FlowProgram& program, const Config& config, Pools& pools, const StoreFolder& store,
            RunId run);
  Executors(const Executors&) = delete;
  Executors& operator=(const Executors&) = delete;
  ~Executors();

  /// The empty name is the local one.
  Executor& named(const std::string& name);
  /// Returns when any of them has events, a signal arrives, or the time is up.
  std::vector<Executor::Event> wait(std::chrono::milliseconds limit);
  /// All that they have told has been stored, so they may clear up.
  void finish();
  Cost cost_so_far() const { return spending_.so_far(); }

 private:
  LocalExecutor local_;
  const Config* config_;
  Pools* pools_;
  const StoreFolder* store_;
  Spending spending_;
  std::map<std::string, std::unique_ptr<hosts::RemoteExecutor>> remote_;
};

}  // namespace flowrun
