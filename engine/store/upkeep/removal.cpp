#include "store/upkeep/removal.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "store/schema.hpp"

namespace flowrun::upkeep {
namespace {

/// Empty if nothing speaks against removing it, short of its running.
std::string objection_to(const Census& census, const RunRecord& run, bool minds_tags) {
  if (census.adoptable.contains(run.id)) return "left jobs that `resume` may still adopt";
  if (!minds_tags || run.tags.empty()) return "";
  return one_line(fmt::format("is tagged {}", fmt::join(run.tags, ", ")));
}

/// A run that has not succeeded may not have come to the results that it would reuse.
void spare_ancestors(const Census& census, const RunRecord& run,
                     std::map<RunId, std::string>& spared) {
  if (run.status == Status::succeeded) return;
  for (const RunId earlier : census.ancestors_of(run.id)) {
    spared.try_emplace(earlier, fmt::format("is resumed by {}, which is unfinished", run.name()));
    if (census.runs.at(earlier).status == Status::succeeded) break;
  }
}

}  // namespace

void mark_removed(Database& database, RunId run) {
  database.run("INSERT OR IGNORE INTO removed_runs SELECT ?, max(id) FROM runs", {run});
  database.run("DELETE FROM tags WHERE run = ?", {run});
}

void remove_runs(const StoreFolder& store, const std::vector<RunRecord>& runs, bool force) {
  Catalog catalog(store.catalog());
  Database database(store.catalog(), catalog_migrations);
  const Descriptor lock = lock_for_upkeep(store);
  database.transaction([&] {
    const Census census = Census::take(store, catalog, database);
    for (const RunRecord& run : runs) {
      if (!census.runs.contains(run.id)) continue;
      if (census.running.contains(run.id))
        throw UsageError(run.name() + " is still running; wait for it to end, or cancel it");
      const std::string objection = objection_to(census, census.runs.at(run.id), true);
      if (!objection.empty() && !force) {
        throw UsageError(fmt::format("{} {}; to remove it all the same, {}add --force", run.name(),
                                     objection,
                                     census.adoptable.contains(run.id) ? "cancel it or " : ""));
      }
      mark_removed(database, run.id);
    }
  });
}

Expiry find_expired(const Census& census, const Retention& retention) {
  Expiry expiry;
  if (!retention.older_than && !retention.keep_last) return expiry;
  const double now = unix_time();
  std::map<std::string, std::int64_t> seen;
  std::map<RunId, std::string> spared;
  for (const auto& [id, run] : census.runs | std::views::reverse) {
    if (census.removed.contains(id)) continue;
    const bool is_old =
        ++seen[run.flow] > retention.keep_last.value_or(0) &&
        (!retention.older_than || now - run.finished.value_or(now) >= *retention.older_than);
    if (is_old && (retention.flow.empty() || retention.flow == run.flow)) {
      std::string objection = objection_to(census, run, !retention.expires_tagged);
      if (objection.empty() && census.has_unknown_user)
        objection = "may be needed by another flowrun command";
      if (census.running.contains(id)) objection = "is still running";
      if (objection.empty() && spared.contains(id)) objection = spared.at(id);
      if (objection.empty()) {
        expiry.expired.push_back(id);
        continue;
      }
      expiry.exceptions.push_back(fmt::format("{} stays: it {}.", run.name(), objection));
    }
    spare_ancestors(census, run, spared);
  }
  std::ranges::reverse(expiry.expired);
  return expiry;
}

}  // namespace flowrun::upkeep
