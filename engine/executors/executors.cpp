#include "executors/executors.hpp"

#include <ranges>

#include "executors/pools.hpp"
#include "remote/remote_executor.hpp"

namespace flowrun {

Executors::Executors(FlowProgram& program, const Config& config, Pools& pools,
                     const StoreFolder& store, RunId run)
    : local_(program),
      config_(&config),
      pools_(&pools),
      store_(&store),
      spending_(store.catalog(), run) {}

Executors::~Executors() = default;

Executor& Executors::named(const std::string& name) {
  if (name.empty()) return local_;
  std::unique_ptr<hosts::RemoteExecutor>& executor = remote_[name];
  if (!executor) {
    executor = std::make_unique<hosts::RemoteExecutor>(config_->executors.at(name),
                                                       pools_->of(name), *store_, spending_);
  }
  return *executor;
}

std::vector<Executor::Event> Executors::wait(std::chrono::milliseconds limit) {
  using namespace std::chrono_literals;
  std::vector<Executor::Event> events =
      local_.wait(remote_.empty() ? limit : std::min(limit, 10ms));
  for (const auto& executor : std::views::values(remote_))
    std::ranges::move(executor->poll(), std::back_inserter(events));
  return events;
}

void Executors::finish() {
  for (const auto& executor : std::views::values(remote_)) executor->finish();
}

}  // namespace flowrun
