#include "executors/pools.hpp"

#include "cloud/container_pool.hpp"
#include "cloud/fleet.hpp"
#include "remote/ssh_pool.hpp"

namespace flowrun {
namespace {

std::unique_ptr<hosts::Pool> make_pool(const ExecutorSettings& settings, const StoreFolder& store) {
  if (settings.runs_containers()) return std::make_unique<cloud::ContainerPool>(settings, store);
  if (settings.is_cloud()) return std::make_unique<cloud::Fleet>(settings, store);
  return std::make_unique<hosts::SshPool>(settings, store);
}

}  // namespace

hosts::Pool& Pools::of(const std::string& executor) {
  std::unique_ptr<hosts::Pool>& pool = made_[executor];
  if (!pool) pool = make_pool(config_->executors.at(executor), *store_);
  return *pool;
}

}  // namespace flowrun
