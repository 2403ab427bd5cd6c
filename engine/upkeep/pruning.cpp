// The rows of removed runs. One that others refer to keeps its name, its attempts and the steps
// that it forced, and the metrics of its reused tasks.

#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "catalog/stored_parameters.hpp"
#include "upkeep/garbage.hpp"

namespace flowrun::upkeep {
namespace {

/// An import may have tied new runs to a removed one since the census.
void add_newcomers(Sweep& sweep, Database& database, std::set<RunId>& referred) {
  const Cell last = sweep.census.last_id;
  database.run("SELECT origin_run, origin_task FROM tasks WHERE run > ? AND origin_run <= ?",
               {last, last}, [&](const Row& row) {
                 sweep.lent[row.integer("origin_run")].insert(row.integer("origin_task"));
               });
  database.run("SELECT resumed_from FROM runs WHERE id > ? AND resumed_from <= ?", {last, last},
               [&](const Row& row) { referred.insert(row.integer("resumed_from")); });
}

std::set<RunId> runs_referred_to(Sweep& sweep, Database& database) {
  std::set<RunId> referred = sweep.whole;
  add_newcomers(sweep, database, referred);
  for (const auto& [run, tasks] : sweep.lent) referred.insert(run);
  // A run resumes only earlier ones, so one pass from the newest finds all.
  for (const auto& [id, run] : sweep.census.runs | std::views::reverse) {
    if (run.resumed_from && referred.contains(id)) referred.insert(*run.resumed_from);
  }
  return referred;
}

void reduce(Database& database, RunId run, const std::set<TaskId>& lent) {
  for (const char* table : {"tasks", "task_details", "codes"})
    database.run(fmt::format("DELETE FROM {} WHERE run = ?", table), {run});
  database.run("UPDATE run_inputs SET parameters = ? WHERE run = ?",
               {Blob{encode(StoredParameters())}, run});
  database.run("DELETE FROM metrics WHERE run = ? AND task NOT IN (SELECT value FROM json_each(?))",
               {run, fmt::format("[{}]", fmt::join(lent, ","))});
}

}  // namespace

void prune_catalog(Sweep& sweep, Database& database) {
  const std::vector<std::string> tables = database.rows(
      "SELECT tables.name AS name FROM sqlite_schema AS tables"
      " JOIN pragma_table_info(tables.name) AS columns"
      " WHERE tables.type = 'table' AND columns.name = 'run'",
      {}, [](const Row& row) { return row.bytes("name"); });
  database.transaction([&] {
    const std::set<RunId> referred = runs_referred_to(sweep, database);
    for (const RunId id : std::views::keys(sweep.census.removed)) {
      if (sweep.whole.contains(id)) continue;
      if (referred.contains(id)) {
        reduce(database, id, sweep.lent[id]);
        continue;
      }
      for (const std::string& table : tables)
        database.run(fmt::format("DELETE FROM {} WHERE run = ?", table), {id});
      database.run("DELETE FROM runs WHERE id = ?", {id});
    }
  });
}

}  // namespace flowrun::upkeep
