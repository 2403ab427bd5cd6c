#include "store/archives/run_copier.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "store/schema.hpp"

namespace flowrun {
namespace {

std::string name_in_row(const Row& row) { return row.bytes("name"); }

/// The SQL for a column's value in the target, given the source's row `copied` and its run's
/// `move`.
std::string value_in_target(const std::string& table, const std::string& column) {
  if (table == "runs" && column == "number") return "move.number";
  if (column == "run" || (table == "runs" && column == "id")) return "move.target_id";
  if (column == "origin_run" || column == "resumed_from")
    return fmt::format("(SELECT target_id FROM moves WHERE source_id = copied.{})", column);
  return fmt::format(R"(copied."{}")", column);
}

}  // namespace

RunCopier::RunCopier(const fs::path& source, const fs::path& target)
    : target_(target, catalog_migrations) {
  target_.run("PRAGMA trusted_schema = OFF", {});
  target_.run("PRAGMA temp_store = MEMORY", {});
  target_.run("ATTACH ? AS source", {source.native()});
  target_.run("CREATE TEMP TABLE moves (source_id INTEGER PRIMARY KEY, target_id, number, is_new)",
              {});
}

// In no transaction, since one would keep coordinators from writing to the source.
void RunCopier::copy_as_they_are(const std::vector<RunRecord>& runs) {
  for (const RunRecord& run : runs) note(run.id, {run.id, run.number, true});
  copy_noted_runs();
}

RunCopier::Arrivals RunCopier::merge(const std::vector<RunRecord>& runs,
                                     const std::function<void(const Arrivals&)>& before_commit) {
  Arrivals arrivals;
  target_.transaction([&] {
    RunId last_id = 0;
    target_.run("SELECT seq FROM main.sqlite_sequence WHERE name = 'runs'", {},
                [&](const Row& row) { last_id = row.integer("seq"); });
    const RunId last_own_id = last_id;
    for (const RunRecord& run : runs) {
      const Arrival arrival = arrivals[run.id] = admit(run, last_id + 1);
      if (arrival.is_new) ++last_id;
      note(run.id, arrival);
    }
    copy_noted_runs();
    target_.run(
        "UPDATE main.runs SET status = 'crashed', finished = heartbeat"
        " WHERE id > ? AND status = 'running'",
        {last_own_id});
    // The imported runs' jobs on other hosts remain the exporting store's to adopt or stop.
    target_.run("UPDATE main.attempts SET host = NULL WHERE run > ?", {last_own_id});
    // An import promotes no run.
    target_.run(
        "DELETE FROM main.tags WHERE run > ? AND EXISTS (SELECT 1 FROM main.tag_changes AS changes"
        " JOIN main.runs USING (flow) WHERE runs.id = tags.run AND changes.tag = tags.tag"
        " AND action = 'moved')",
        {last_own_id});
    before_commit(arrivals);
  });
  return arrivals;
}

RunCopier::Arrival RunCopier::admit(const RunRecord& run, RunId free_id) {
  // Ids and numbers differ between stores, but no process starts two runs at the same moment.
  const std::optional<Arrival> known = first_of(target_.rows(
      "SELECT id, number FROM main.runs"
      " WHERE flow = ? AND started = ? AND host = ? AND process = ?"
      " AND (id NOT IN (SELECT run FROM main.removed_runs)"
      " OR ? IN (SELECT run FROM source.removed_runs)) ORDER BY id DESC",
      {run.flow, run.started, run.owner.host, run.owner.process, run.id},
      [](const Row& row) { return Arrival{row.integer("id"), row.integer("number"), false}; }));
  if (known) return *known;

  Arrival arrival{.id = free_id, .is_new = true};
  target_.run(
      "INSERT INTO main.flows VALUES (?, ?)"
      " ON CONFLICT DO UPDATE SET last_run = max(last_run + 1, excluded.last_run)"
      " RETURNING last_run",
      {run.flow, run.number}, [&](const Row& row) { arrival.number = row.integer("last_run"); });
  return arrival;
}

void RunCopier::note(RunId source_id, const Arrival& arrival) {
  target_.run("INSERT INTO moves VALUES (?, ?, ?, ?)",
              {source_id, arrival.id, arrival.number, arrival.is_new ? 1 : 0});
}

void RunCopier::copy_noted_runs() {
  for (const std::string& table :
       target_.rows("SELECT name FROM main.sqlite_schema WHERE type = 'table'", {}, name_in_row)) {
    std::vector<std::string> values =
        target_.rows("SELECT name FROM pragma_table_info(?, 'main')", {table}, name_in_row);
    if (table != "runs" && std::ranges::count(values, "run") == 0) continue;
    for (std::string& column : values) column = value_in_target(table, column);
    // The tasks of a removed run only wait for `gc`.
    const char* condition =
        table == "tasks" ? " AND copied.run NOT IN (SELECT run FROM source.removed_runs)" : "";
    target_.run(
        fmt::format("INSERT INTO main.{0} SELECT {1} FROM moves AS move"
                    " CROSS JOIN source.{0} AS copied ON copied.{2} = move.source_id"
                    " WHERE move.is_new{3}",
                    table, fmt::join(values, ", "), table == "runs" ? "id" : "run", condition),
        {});
  }
}

}  // namespace flowrun
