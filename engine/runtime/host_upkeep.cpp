#include "runtime/host_upkeep.hpp"

#include <fmt/format.h>

#include "backends/backend.hpp"

namespace flowrun {
namespace {

/// Under `--at`, each run works in a copy of the user's folder, which lies beside the store.
void remove_launches(upkeep::Cleanup& cleanup) {
  for (const fs::path& launch : entries_of(cleanup.store->root().parent_path() / "launches")) {
    if (launch.stem().native().size() != 16) continue;
    const std::string part = fmt::format("/launches/{}", launch.stem().native());
    const auto works_there = [&](RunId run) {
      return cleanup.census.runs.at(run).folder.find(part) != std::string::npos;
    };
    // A new one may be about to get its run.
    if (fs::last_write_time(launch) < cleanup.cutoff - std::chrono::days(1) &&
        std::ranges::none_of(cleanup.whole, works_there))
      upkeep::discard(cleanup, launch, cleanup.result.leftovers);
  }
}

}  // namespace

void tidy_hosts(upkeep::Cleanup& cleanup, const Config& config,
                const std::vector<std::string>& named) {
  if (!config.here.empty()) remove_launches(cleanup);
  const upkeep::Census& census = cleanup.census;
  hosts::Tidy request{{cleanup.needed.begin(), cleanup.needed.end()}, {}, cleanup.dry_run};
  std::ranges::set_difference(census.jobs, census.open_jobs,
                              std::back_inserter(request.spent_jobs));
  upkeep::Collection& result = cleanup.result;
  for (const auto& [name, backend] : config.executors) {
    const bool is_named = std::ranges::count(named, name) > 0;
    for (const std::string& host : backend->cloud_settings() ? hosts::Names() : backend->hosts) {
      if (!is_named && !census.hosts.contains({name, host})) continue;
      const std::string& label = host.empty() ? name : host;
      try {
        const std::unique_ptr<hosts::Pool> pool = backend->make_pool(*cleanup.store);
        const hosts::Tidied done = pool->host(host)->connect({}, [](const auto&) {})->call(request);
        result.leftovers.count += done.files;
        result.leftovers.bytes += done.bytes;
        if (!done.objection.empty())
          result.notes.push_back(
              fmt::format("Nothing is removed from {}: {}.", label, done.objection));
      } catch (const Error& error) {
        (is_named ? result.problems : result.notes)
            .push_back(fmt::format("{} was not cleaned ({}); try later with: gc --on {}", label,
                                   error.what(), name));
      }
    }
  }
}

}  // namespace flowrun
