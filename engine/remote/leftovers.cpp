#include "remote/leftovers.hpp"

#include <fmt/format.h>

#include "remote/remote_executor.hpp"

namespace flowrun::hosts {

std::size_t stop_leftover_jobs(Catalog& catalog, const RunRecord& run, const Config& config,
                               const std::optional<RunRecord>& successor) {
  std::set<std::string> adopted;
  if (successor) {
    for (const AttemptRecord& attempt : catalog.jobs_of(successor->id)) adopted.insert(attempt.job);
  }
  std::map<std::pair<std::string, std::string>, StopJobs> orders;
  for (const AttemptRecord& attempt : catalog.jobs_of(run.id)) {
    if (attempt.may_be_running() && !adopted.contains(attempt.job))
      orders[{attempt.executor, *attempt.host}].jobs.push_back(attempt.job);
  }
  std::size_t count = 0;
  for (const auto& [place, order] : orders) {
    const auto& [executor, host] = place;
    try {
      config.check_executor(executor);
      Connection(config.executors.at(executor), host, Program::at(agent_program()), {}, [] {
      }).call(order);
    } catch (const Error& error) {
      throw Error(
          fmt::format("cannot stop the jobs of {} on {}: {}", run.name(), executor, error.what()));
    }
    count += order.jobs.size();
  }
  return count;
}

}  // namespace flowrun::hosts
