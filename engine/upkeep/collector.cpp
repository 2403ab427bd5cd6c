// Decides what a collection keeps.

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include <flowrun/artifacts/blob_claims.hpp>
#include <flowrun/artifacts/lost_blob.hpp>
#include <flowrun/artifacts/references.hpp>
#include <flowrun/support/error.hpp>

#include "catalog/schema.hpp"
#include "plan/plan.hpp"
#include "upkeep/garbage.hpp"
#include "upkeep/run_needs.hpp"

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

void set_cutoff(Sweep& sweep) {
  for (const auto& [name, since] : sweep.census.users) sweep.cutoff = std::min(sweep.cutoff, since);
  // In case the file system does not show one machine's locks to another.
  for (const RunId id : sweep.census.running) {
    const std::chrono::sys_seconds started{
        std::chrono::seconds(static_cast<std::int64_t>(sweep.census.runs.at(id).started))};
    if (!sweep.census.users.contains(user_name_of(sweep.census.runs.at(id).owner)))
      sweep.cutoff =
          std::min<fs::file_time_type>(sweep.cutoff, std::chrono::file_clock::from_sys(started));
  }
}

/// A process may have taken results from a run just before that was removed, and not have recorded
/// them yet. Such a run stays whole for now.
void choose_whole_runs(Sweep& sweep, Catalog& catalog) {
  const Census& census = sweep.census;
  std::map<RunId, std::string> held;
  for (const RunId id : census.running) {
    const std::string name = census.runs.at(id).name();
    const Plan plan = plan_from_text(catalog.inputs_of(id).plan);
    if (std::ranges::any_of(plan.nodes, &Plan::Node::is_remote)) sweep.bucket_user = name;
    const std::vector<RunId> ancestors = census.ancestors_of(id);
    const bool uses_cache =
        std::ranges::any_of(plan.nodes, [](const Plan::Node& node) { return node.options.cache; });
    for (const auto& [other, last_id] : census.removed) {
      if (id > last_id) continue;  // It has never seen that run.
      if (uses_cache || std::ranges::count(ancestors, other) > 0) held.try_emplace(other, name);
    }
  }
  const std::string stranger = "another flowrun command";
  if (census.has_unknown_user) {
    for (const RunId id : std::views::keys(census.removed)) held.try_emplace(id, stranger);
    sweep.bucket_user = stranger;
  }
  for (const RunId id : census.adoptable) sweep.bucket_user = census.runs.at(id).name();

  for (const auto& [id, run] : census.runs) {
    if (census.removed.contains(id) && !held.contains(id)) continue;
    sweep.whole.insert(id);
    if (census.removed.contains(id) && !catalog.tasks(run).empty()) {
      sweep.result.notes.push_back(
          fmt::format("What {} held stays until {} ends.", run.name(), held.at(id)));
    }
  }
}

void keep_programs_and_origins(Sweep& sweep, const RunNeeds& needs) {
  for (const Digest& code : needs.programs) sweep.needed.insert(code.hex());
  for (const auto& [origin, task] : needs.origins) {
    if (!sweep.whole.contains(origin)) sweep.lent[origin].insert(task);
  }
}

/// False if an envelope cannot be read, so that it is not known which blobs are needed.
bool find_needs(Sweep& sweep, Catalog& catalog) {
  const ArtifactStore store(BlobStore(sweep.store->blobs()), sweep.store->scratch());
  std::unordered_set<Digest> followed;
  bool is_complete = true;
  for (const RunId id : sweep.whole) {
    const RunRecord& run = sweep.census.runs.at(id);
    const RunNeeds needs = RunNeeds::of(catalog, run);
    keep_programs_and_origins(sweep, needs);
    for (const auto& [address, artifact] : needs.artifacts) {
      if (!is_complete || followed.contains(artifact.digest())) continue;
      try {
        for (const Digest& blob : blobs_of(store, {&artifact, 1})) sweep.needed.insert(blob.hex());
        followed.insert(artifact.digest());
      } catch (const LostBlob& lost) {
        if (sweep.census.removed.contains(id)) continue;  // An import brings none of its blobs.
        is_complete = false;
        sweep.result.problems.push_back(
            fmt::format("no blob is removed until {}/{} can be read, or its run is removed: {}",
                        run.name(), address, lost.what()));
      } catch (const Error& outage) {
        is_complete = false;
        sweep.result.problems.push_back(fmt::format("no blob is removed: {}", outage.what()));
      }
    }
  }
  return is_complete;
}

}  // namespace

Collection collect_garbage(const StoreFolder& store, const Retention& retention, bool dry_run) {
  Catalog catalog(store.catalog());
  Database database(store.catalog(), catalog_migrations);
  const Descriptor lock = lock_for_upkeep(store);
  require_sound_catalog(database);
  BlobClaims(store.root()).enable();

  Sweep sweep{.store = &store, .dry_run = dry_run, .cutoff = time_in(store)};
  // So that no run is tagged or resumed between being judged and being removed.
  database.transaction([&] {
    sweep.census = Census::take(store, catalog, database);
    Expiry expiry = find_expired(sweep.census, retention);
    sweep.result.notes = std::move(expiry.exceptions);
    for (const RunId id : expiry.expired) {
      if (!dry_run) mark_removed(database, id);
      sweep.census.removed[id] = sweep.census.last_id;
      sweep.result.removed_runs.push_back(sweep.census.runs.at(id).name());
    }
  });
  // Until that was committed, a process could begin and still find those runs.
  if (!dry_run && !sweep.result.removed_runs.empty())
    sweep.census = Census::take(store, catalog, database);

  set_cutoff(sweep);
  choose_whole_runs(sweep, catalog);
  const bool knows_needs = find_needs(sweep, catalog);
  // The rows go first, so that none is ever left without its files.
  if (!dry_run) prune_catalog(sweep, database);
  if (knows_needs) sweep_shelves(sweep);
  remove_leftover_files(sweep);
  return std::move(sweep.result);
}

}  // namespace flowrun::upkeep
