#pragma once

#include "cloud/prices.hpp"
#include "cloud/service.hpp"
#include "remote/pool.hpp"

namespace flowrun::cloud {

/// Kubernetes or AWS Batch: one queue, which finds machines itself.
class ContainerPool final : public hosts::Pool {
 public:
  /// The settings must outlive it. Throws a `UsageError` if they name no bucket.
  ContainerPool(const ExecutorSettings& settings, const StoreFolder& store);

  std::unique_ptr<hosts::Host> host(const std::string& name) override;
  bool knows(const std::string& host) const override { return host.empty(); }
  std::optional<std::string> place(const Executor::Attempt& /*attempt*/,
                                   const std::vector<hosts::HostUse>& /*hosts*/) override {
    return "";
  }
  std::optional<Charge> task_charge(const std::string& host, const Needs& needs) const override;

  std::optional<double> quote(const Needs& needs) override {
    return task_charge("", needs).value().hourly;
  }
  Document describe(const Executor::Attempt& attempt) const override;

 private:
  class Queue;

  const ExecutorSettings* settings_;
  Bucket bucket_;
  hosts::Program agent_;
  Names command_;
  PriceList prices_;
};

}  // namespace flowrun::cloud
