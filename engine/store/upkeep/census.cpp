#include "store/upkeep/census.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "store/schema.hpp"
#include "store/tags.hpp"

namespace flowrun::upkeep {
namespace {

std::vector<RunId> run_ids(Database& database, const std::string& query) {
  return database.rows(query, {}, [](const Row& row) { return row.integer("run"); });
}

void count_jobs(Census& census, Catalog& catalog, Database& database) {
  std::set<RunId> cleared;  // A run that succeeds stops what those before it left.
  for (const auto& [id, run] : census.runs | std::views::reverse) {
    if (run.status == Status::succeeded) cleared.insert(id);
    if (run.resumed_from && cleared.contains(id)) cleared.insert(*run.resumed_from);
  }
  std::set<std::string> answered;  // The newest word on a job stands.
  for (const RunId run :
       run_ids(database,
               "SELECT DISTINCT run FROM attempts WHERE host IS NOT NULL ORDER BY run DESC")) {
    const bool is_running = census.running.contains(run) || run > census.last_id;
    for (const AttemptRecord& attempt : catalog.jobs_of(run)) {
      std::set<std::string> jobs;
      for (std::size_t rank = 0; const std::string& host : attempt.hosts()) {
        jobs.insert(job_of_rank(attempt.job, rank++));
        census.hosts.emplace(attempt.executor, host);
      }
      census.jobs.insert(jobs.begin(), jobs.end());
      if (attempt.may_be_running() && census.removed.contains(run)) continue;
      const bool is_left = answered.insert(attempt.job).second && attempt.may_be_running() &&
                           !is_running && !cleared.contains(run);
      if (is_left) census.adoptable.insert(run);
      if (!is_left && !is_running) continue;
      census.busy_hosts.insert(attempt.host.value());
      census.open_jobs.merge(jobs);
    }
  }
}

/// Why the run should not be removed, or empty. Whether it is running is not considered.
std::string objection_to(const Census& census, const RunRecord& run, bool minds_tags) {
  if (census.adoptable.contains(run.id)) return "left jobs that `resume` may still adopt";
  if (!minds_tags || run.tags.empty()) return "";
  return one_line(fmt::format("is tagged {}", fmt::join(run.tags, ", ")));
}

/// Spares the runs that an unfinished run resumes: it may not have reused their results yet.
void spare_ancestors(const Census& census, const RunRecord& run,
                     std::map<RunId, std::string>& spared) {
  if (run.status == Status::succeeded) return;
  for (const RunId earlier : census.ancestors_of(run.id)) {
    spared.try_emplace(earlier, fmt::format("is resumed by {}, which is unfinished", run.name()));
    if (census.runs.at(earlier).status == Status::succeeded) break;
  }
}

}  // namespace

Census Census::take(const StoreFolder& store, Catalog& catalog, Database& database) {
  Census census{.users = users_of(store)};
  for (const RunId last :
       run_ids(database, "SELECT seq AS run FROM sqlite_sequence WHERE name = 'runs'"))
    census.last_id = last;
  for (RunRecord& run : catalog.runs()) census.runs.emplace(run.id, std::move(run));
  database.run("SELECT * FROM removed_runs", {}, [&](const Row& row) {
    census.removed[row.integer("run")] = row.integer("last_id");
  });
  for (const RunId id : std::views::keys(census.removed)) census.runs.emplace(id, catalog.run(id));

  StoreUsers unknown = census.users;
  for (const auto& [id, run] : census.runs) {
    const bool has_process = unknown.erase(user_name_of(run.owner)) > 0;
    if (run.status == Status::running || (run.status == Status::crashed && has_process))
      census.running.insert(id);
  }
  census.has_unknown_user = !unknown.empty();
  count_jobs(census, catalog, database);
  return census;
}

std::vector<RunId> Census::ancestors_of(RunId run) const {
  std::vector<RunId> ancestors;
  for (auto next = runs.at(run).resumed_from; next && runs.contains(*next);
       next = runs.at(*next).resumed_from)
    ancestors.push_back(*next);
  return ancestors;
}

Descriptor lock_for_upkeep(const StoreFolder& store) {
  return lock_file(store.root() / "upkeep.lock");
}

void mark_removed(Database& database, RunId run) {
  for (const std::string& tag : tags_of(database, run)) remove_tag(database, run, tag);
  database.run("INSERT OR IGNORE INTO removed_runs SELECT ?, max(id) FROM runs", {run});
}

void remove_runs(const StoreFolder& store, const std::vector<RunRecord>& runs, bool force) {
  Database database(store.catalog(), catalog_migrations);
  Catalog catalog(store.catalog());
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
