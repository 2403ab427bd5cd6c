#include "remote/leftovers.hpp"

#include <fmt/format.h>

#include <flowrun/support/units.hpp>

#include "executors/pools.hpp"

namespace flowrun::hosts {

namespace {

std::vector<AttemptRecord> leftover_jobs(Catalog& catalog, const RunRecord& last) {
  std::vector<AttemptRecord> left;
  std::set<std::string> seen;  // The newest word on a job stands.
  for (RunRecord run = last;;) {
    for (const AttemptRecord& attempt : catalog.jobs_of(run.id)) {
      if (seen.insert(attempt.job).second && attempt.may_be_running()) left.push_back(attempt);
    }
    if (!run.resumed_from) break;
    run = catalog.run(*run.resumed_from);
    if (run.status == Status::succeeded) break;  // It has cleared up already.
  }
  for (const RunRecord& other : left.empty() ? std::vector<RunRecord>() : catalog.runs(last.flow)) {
    for (const AttemptRecord& adopted : catalog.jobs_of(other.id)) {
      if (other.status != Status::running && adopted.may_be_running()) continue;
      std::erase_if(left, [&](const AttemptRecord& attempt) { return attempt.job == adopted.job; });
    }
  }
  return left;
}

/// In every run that has had the jobs, since any of them may be the last to be removed.
void record_as_stopped(Catalog& catalog, const std::string& flow, const Names& jobs) {
  const std::set<std::string> stopped(jobs.begin(), jobs.end());
  catalog.transaction([&] {
    for (const RunRecord& run : catalog.runs(flow)) {
      for (AttemptRecord& attempt : catalog.jobs_of(run.id)) {
        if (!attempt.may_be_running() || !stopped.contains(attempt.job)) continue;
        const std::string before = attempt.failure ? attempt.failure->cause + ", and " : "";
        attempt.failure = {Failure::Kind::cancelled, before + "was cancelled after its run ended"};
        attempt.finished = attempt.finished.value_or(unix_time());
        catalog.save(attempt);
      }
    }
  });
}

}  // namespace

std::size_t stop_leftover_jobs(Catalog& catalog, const RunRecord& run, const Config& config,
                               const StoreFolder& store) {
  std::map<std::pair<std::string, std::string>, StopJobs> orders;
  for (const AttemptRecord& attempt : leftover_jobs(catalog, run))
    orders[{attempt.executor, *attempt.host}].jobs.push_back(attempt.job);
  Pools pools(config, store);
  std::size_t count = 0;
  for (const auto& [place, order] : orders) {
    const auto& [executor, host] = place;
    try {
      config.check_executor(executor);
      const std::unique_ptr<Host> where = pools.of(executor).host(host);
      const auto connection = where->connect({}, [](const std::string&) {});
      connection->call(order);
      connection->leave(order.jobs);
    } catch (const Error& error) {
      throw Error(fmt::format("cannot stop the jobs of {} on {}: {}", run.name(),
                              host.empty() ? executor : host, error.what()));
    }
    record_as_stopped(catalog, run.flow, order.jobs);
    count += order.jobs.size();
  }
  return count;
}

}  // namespace flowrun::hosts
