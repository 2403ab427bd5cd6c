#pragma once

#include "backends/cloud/cloud.hpp"
#include "backends/ec2/machine.hpp"

namespace flowrun::cloud {

/// EC2 machines, started as tasks need them.
class Fleet final : public hosts::Pool {
 public:
  /// The settings and the store must outlive the fleet.
  Fleet(const Ec2Backend& settings, const StoreFolder& store);

  std::unique_ptr<hosts::Host> host(const std::string& name) override;
  bool knows(const std::string& host) const override {
    return MachineFolder(*store_, host).exists();
  }
  std::optional<std::string> place(const Executor::Attempt& attempt,
                                   const std::vector<hosts::HostUse>& hosts) override;
  void avoid(const std::string& host) override { avoided_.insert(host); }

  std::optional<std::chrono::milliseconds> idle_limit() const override { return settings().idle; }
  std::optional<Charge> host_charge(const std::string& host) const override;
  std::optional<Charge> task_charge(const std::string& host, const Needs& needs) const override;

  std::optional<double> quote(const Needs& needs) override;
  /// Values that are made or looked up for each machine appear as placeholders in parentheses.
  Document describe(const Executor::Attempt& attempt) const override;

 private:
  const Ec2Settings& settings() const { return shared_.settings->cloud; }
  bool has_room(const hosts::HostUse& host, const MachineType& type, const Needs& needs) const;
  MachineType type_of(const std::string& host) const;
  /// Throws a `UsageError` if no region is set.
  const std::string& region() const;

  const StoreFolder* store_;
  Machine::Shared shared_;
  PriceList prices_;
  mutable std::string region_;
  /// The machines that this run has started. An adopted machine gets no new task.
  std::map<std::string, MachineOrder> started_;
  std::set<std::string> avoided_;
};

}  // namespace flowrun::cloud
