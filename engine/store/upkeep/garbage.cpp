#include "store/upkeep/garbage.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/error.hpp>

#include "model/plan.hpp"
#include "store/catalog.hpp"
#include "store/run_needs.hpp"
#include "store/schedules.hpp"
#include "store/schema.hpp"

namespace flowrun::upkeep {
namespace {

void require_sound_catalog(Database& database) {
  database.run("PRAGMA integrity_check(1)", {}, [](const Row& row) {
    if (const std::string finding = row.bytes("integrity_check"); finding != "ok")
      throw Error("nothing is removed, since the catalog is damaged: " + finding);
  });
}

/// By the clock of the store's file system, which may be another machine's.
fs::file_time_type time_in(const StoreFolder& store) {
  const TemporaryFolder probe(store.scratch());
  return fs::last_write_time(probe.path());
}

void set_cutoff(Cleanup& cleanup) {
  for (const auto& [name, since] : cleanup.census.users)
    cleanup.cutoff = std::min(cleanup.cutoff, since);
  // In case the file system does not show one machine's locks to another.
  for (const RunId id : cleanup.census.running) {
    const std::chrono::sys_seconds started{
        std::chrono::seconds(static_cast<std::int64_t>(cleanup.census.runs.at(id).started))};
    if (!cleanup.census.users.contains(user_name_of(cleanup.census.runs.at(id).owner)))
      cleanup.cutoff =
          std::min<fs::file_time_type>(cleanup.cutoff, std::chrono::file_clock::from_sys(started));
  }
}

/// A process may have taken results from a run just before that was removed, and not have recorded
/// them yet. Such a run stays whole for now.
void choose_whole_runs(Cleanup& cleanup, Catalog& catalog) {
  const Census& census = cleanup.census;
  std::map<RunId, std::string> held;
  for (const RunId id : census.running) {
    const std::string name = census.runs.at(id).name();
    const Plan plan = plan_from_text(catalog.inputs_of(id).plan);
    if (std::ranges::any_of(plan.nodes, &Plan::Node::is_remote)) cleanup.bucket_user = name;
    const std::vector<RunId> ancestors = census.ancestors_of(id);
    const bool uses_cache =
        std::ranges::any_of(plan.nodes, [](const Plan::Node& node) { return node.options.cache; });
    for (const auto& [other, last_id] : census.removed) {
      if (id > last_id) continue;  // This run began after the other was removed.
      if (uses_cache || std::ranges::count(ancestors, other) > 0) held.try_emplace(other, name);
    }
  }
  const std::string stranger = "another flowrun command";
  if (census.has_unknown_user) {
    for (const RunId id : std::views::keys(census.removed)) held.try_emplace(id, stranger);
    cleanup.bucket_user = stranger;
  }
  for (const RunId id : census.adoptable) cleanup.bucket_user = census.runs.at(id).name();

  for (const auto& [id, run] : census.runs) {
    if (census.removed.contains(id) && !held.contains(id)) continue;
    cleanup.whole.insert(id);
    if (census.removed.contains(id) && !catalog.tasks(run).empty()) {
      cleanup.result.notes.push_back(
          fmt::format("What {} held stays until {} ends.", run.name(), held.at(id)));
    }
  }
}

void keep_programs_and_origins(Cleanup& cleanup, const RunNeeds& needs) {
  for (const Digest& code : needs.programs) cleanup.needed.insert(code.hex());
  for (const auto& [origin, task] : needs.origins) {
    if (!cleanup.whole.contains(origin)) cleanup.lent[origin].insert(task);
  }
}

/// The runs that a resume is likely to take up, and that therefore keep their temporary results.
std::set<RunId> open_runs(const Cleanup& cleanup) {
  std::set<RunId> open;
  std::set<RunId> superseded;
  for (const RunId id : cleanup.whole | std::views::reverse) {
    const RunRecord& run = cleanup.census.runs.at(id);
    if (run.status != Status::succeeded && !superseded.contains(id)) {
      open.insert(id);
    } else if (run.resumed_from) {
      superseded.insert(*run.resumed_from);
    }
  }
  return open;
}

/// False if an envelope cannot be read, so that it is not known which blobs are needed.
bool find_needs(Cleanup& cleanup, Catalog& catalog) {
  const ArtifactStore store(BlobStore(cleanup.store->blobs()), cleanup.store->scratch());
  const std::set<RunId> open = open_runs(cleanup);
  std::unordered_set<Digest> followed;
  bool is_complete = true;
  for (const RunId id : cleanup.whole) {
    const RunRecord& run = cleanup.census.runs.at(id);
    const RunNeeds needs = RunNeeds::of(catalog, run);
    keep_programs_and_origins(cleanup, needs);
    for (const RunNeeds::Need& need : needs.artifacts) {
      if (!is_complete || followed.contains(need.artifact.digest())) continue;
      try {
        for (const Digest& blob : need.blobs(store, open.contains(id)))
          cleanup.needed.insert(blob.hex());
        if (!need.temporary) followed.insert(need.artifact.digest());
      } catch (const LostBlob& lost) {
        // An import brings none of a removed run's blobs.
        if (need.is_fleeting || cleanup.census.removed.contains(id)) continue;
        is_complete = false;
        cleanup.result.problems.push_back(
            fmt::format("no blob is removed until {}/{} can be read, or its run is removed: {}",
                        run.name(), need.address, lost.what()));
      } catch (const Error& outage) {
        is_complete = false;
        cleanup.result.problems.push_back(fmt::format("no blob is removed: {}", outage.what()));
      }
    }
  }
  return is_complete;
}

/// An import may have tied new runs to a removed one since the census.
void add_newcomers(Cleanup& cleanup, Database& database, std::set<RunId>& referred) {
  const Cell last = cleanup.census.last_id;
  database.run("SELECT origin_run, origin_task FROM tasks WHERE run > ? AND origin_run <= ?",
               {last, last}, [&](const Row& row) {
                 cleanup.lent[row.integer("origin_run")].insert(row.integer("origin_task"));
               });
  database.run("SELECT resumed_from FROM runs WHERE id > ? AND resumed_from <= ?", {last, last},
               [&](const Row& row) { referred.insert(row.integer("resumed_from")); });
}

std::set<RunId> runs_referred_to(Cleanup& cleanup, Database& database) {
  std::set<RunId> referred = cleanup.whole;
  add_newcomers(cleanup, database, referred);
  for (const auto& [run, tasks] : cleanup.lent) referred.insert(run);
  // A run resumes only earlier ones, so one pass from the newest finds all.
  for (const auto& [id, run] : cleanup.census.runs | std::views::reverse) {
    if (run.resumed_from && referred.contains(id)) referred.insert(*run.resumed_from);
  }
  return referred;
}

/// A removed run that others refer to keeps its name, its attempts, the steps that it forced, and
/// the metrics of its reused tasks.
void reduce(Database& database, RunId run, const std::set<TaskId>& lent) {
  for (const char* table : {"tasks", "task_details", "codes"})
    database.run(fmt::format("DELETE FROM {} WHERE run = ?", table), {run});
  database.run("UPDATE run_inputs SET parameters = ? WHERE run = ?",
               {Blob{encode(Parameters())}, run});
  database.run("DELETE FROM metrics WHERE run = ? AND task NOT IN (SELECT value FROM json_each(?))",
               {run, fmt::format("[{}]", fmt::join(lent, ","))});
}

}  // namespace

Collection collect_garbage(const StoreFolder& store, const Retention& retention, bool dry_run,
                           const std::function<void(Cleanup&)>& tidy_hosts) {
  // First the one that writes: if that opens, the other is not left reading a file that changes.
  Database database(store.catalog(), catalog_migrations);
  Catalog catalog(store.catalog());
  const Descriptor lock = lock_for_upkeep(store);
  require_sound_catalog(database);
  BlobClaims(store.root()).enable();

  Cleanup cleanup{.store = &store, .dry_run = dry_run, .cutoff = time_in(store)};
  // So that no run is tagged or resumed between being judged and being removed.
  database.transaction([&] {
    cleanup.census = Census::take(store, catalog, database);
    Expiry expiry = find_expired(cleanup.census, retention);
    cleanup.result.notes = std::move(expiry.exceptions);
    for (const RunId id : expiry.expired) {
      if (!dry_run) mark_removed(database, id);
      cleanup.census.removed[id] = cleanup.census.last_id;
      cleanup.result.removed_runs.push_back(cleanup.census.runs.at(id).name());
    }
  });
  // Until the removal was committed, a process could begin and still find the removed runs.
  if (!dry_run && !cleanup.result.removed_runs.empty())
    cleanup.census = Census::take(store, catalog, database);

  set_cutoff(cleanup);
  choose_whole_runs(cleanup, catalog);
  const bool knows_needs = find_needs(cleanup, catalog);
  for (const Schedule& schedule : Schedules(store.catalog()).all())
    cleanup.needed.insert(schedule.code.hex());
  // The files go first, since deleting rows takes space too. No command shows those rows any more.
  remove_leftover_files(cleanup);
  if (knows_needs) remove_unneeded_blobs(cleanup);
  if (!dry_run) prune_catalog(cleanup, database);
  remove_unneeded_logs(cleanup);
  if (knows_needs) tidy_hosts(cleanup);
  return std::move(cleanup.result);
}

void prune_catalog(Cleanup& cleanup, Database& database) {
  const std::vector<std::string> tables = database.rows(
      "SELECT tables.name AS name FROM sqlite_schema AS tables"
      " JOIN pragma_table_info(tables.name) AS columns"
      " WHERE tables.type = 'table' AND columns.name = 'run'",
      {}, [](const Row& row) { return row.bytes("name"); });
  database.transaction([&] {
    const std::set<RunId> referred = runs_referred_to(cleanup, database);
    for (const RunId id : std::views::keys(cleanup.census.removed)) {
      if (cleanup.whole.contains(id)) continue;
      if (referred.contains(id)) {
        reduce(database, id, cleanup.lent[id]);
        continue;
      }
      for (const std::string& table : tables)
        database.run(fmt::format("DELETE FROM {} WHERE run = ?", table), {id});
      database.run("DELETE FROM runs WHERE id = ?", {id});
    }
  });
}

}  // namespace flowrun::upkeep
