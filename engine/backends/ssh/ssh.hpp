#pragma once

#include "backends/hosts/pool.hpp"
#include "backends/hosts/ssh_connection.hpp"

namespace flowrun::hosts {

/// The hosts that an executor's settings name, among which it shares tasks.
class SshPool : public Pool {
 public:
  /// The settings must outlive the pool.
  SshPool(const ExecutorSettings& settings, const StoreFolder& store)
      : settings_(&settings), agent_(hosts::own_program("flowrun-agent", store)) {}

  std::unique_ptr<Host> host(const std::string& name) override;
  bool knows(const std::string& host) const override;
  std::optional<std::string> place(const Executor::Attempt& attempt,
                                   const std::vector<HostUse>& hosts) override;

 private:
  const ExecutorSettings* settings_;
  Program agent_;
};

}  // namespace flowrun::hosts
