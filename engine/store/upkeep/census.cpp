#include "store/upkeep/census.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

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
      census.jobs.insert(attempt.job);
      if (attempt.may_be_running() && census.removed.contains(run)) continue;
      const bool is_left = answered.insert(attempt.job).second && attempt.may_be_running() &&
                           !is_running && !cleared.contains(run);
      if (is_left) census.adoptable.insert(run);
      if (is_left || is_running) census.busy_hosts.insert(attempt.host.value());
    }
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

RunNeeds RunNeeds::of(Catalog& catalog, const RunRecord& run) {
  RunNeeds needs{.programs = {run.code}};
  std::unordered_set<Digest> named;
  const auto add = [&](const std::string& owner, std::string_view name, const Artifact& artifact) {
    if (artifact.inline_envelope()) return;
    named.insert(artifact.digest());
    needs.artifacts.push_back({owner + std::string(name), artifact});
  };

  for (const auto& [name, parameter] : catalog.inputs_of(run.id).parameters)
    add("parameters/", name, parameter.value);
  for (const Code& code : catalog.codes_of(run.id)) {
    for (const auto& [name, file] : code.kept) add("code/", name, file);
  }
  const std::vector<TaskRecord> tasks = catalog.tasks(run);
  for (const TaskRecord& task : tasks) {
    for (const auto& [name, artifact] : task.artifacts) add(task.name + "/", name, artifact);
    if (task.checkpoint) add(task.name, "/checkpoint", *task.checkpoint);
    needs.programs.insert(task.code);
    if (task.reused()) needs.origins.push_back(task.origin);
  }
  for (const TaskRecord& task : tasks) {
    for (const auto* taken : {&task.items, &task.inputs}) {
      for (const Artifact& input : *taken) {
        if (!named.contains(input.digest())) add(task.name, " (an input)", input);
      }
    }
  }
  return needs;
}

}  // namespace flowrun::upkeep
