#include "backends/hosts/pool.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace flowrun::hosts {

std::optional<double> HostUse::load_with(const Needs& needs, const HostFacts& facts) const {
  const Capacity& capacity = facts.capacity;
  Needs used;
  const auto take = [&](const Needs& task) {
    used.cpus += task.cpus == all_cpus ? capacity.cpus : std::max(task.cpus, 1);
    used.memory += task.memory;
    if (!facts.gpus.empty()) used.gpus += task.gpus;
  };
  std::ranges::for_each(tasks, take);
  take(needs);

  const auto gpus = static_cast<double>(facts.gpus.size());
  if (used.cpus > capacity.cpus || used.memory > capacity.memory || used.gpus > gpus + 1e-6)
    return std::nullopt;
  if (needs.gpus > 0 && gpus > 0)
    return std::max(used.gpus, state.claimed_gpus + needs.gpus) / gpus;
  return (needs.gpus > 0 ? 1e6 : 0) + (static_cast<double>(used.cpus) / capacity.cpus);
}

Document Pool::describe(const Executor::Attempt& /*attempt*/) const { return nullptr; }

}  // namespace flowrun::hosts
