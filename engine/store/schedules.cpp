#include "store/schedules.hpp"

#include <flowrun/artifacts/values.hpp>

#include "store/schema.hpp"

namespace flowrun {
namespace {

Schedule read_schedule(const Row& row) {
  return {.name = row.bytes("name"),
          .flow = row.bytes("flow"),
          .code = Digest::from_bytes(row.bytes("code")),
          .timing = decode<Timing>(row.bytes("timing")),
          .launch = decode<Schedule::Launch>(row.bytes("launch")),
          .user = row.bytes("user"),
          .host = row.bytes("host"),
          .handled_until = row.real("handled_until"),
          .last_look = row.real("last_look")};
}

Tick read_tick(const Row& row) {
  Tick tick{row.integer("id"), row.real("due"), row.bytes("outcome"), row.bytes("note"),
            row.bytes("cause")};
  if (row.has("started_run")) tick.run = row.integer("started_run");
  return tick;
}

}  // namespace

Schedules::Schedules(const fs::path& catalog) : database_(catalog, catalog_migrations) {}

std::vector<Schedule> Schedules::all() {
  return database_.rows("SELECT * FROM schedules ORDER BY name", {}, read_schedule);
}

std::optional<Schedule> Schedules::find(const std::string& name) {
  return first_of(database_.rows("SELECT * FROM schedules WHERE name = ?", {name}, read_schedule));
}

void Schedules::save(const Schedule& schedule) {
  database_.run("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                {schedule.name, schedule.flow, Blob{std::string(schedule.code.bytes())},
                 Blob{encode(schedule.timing)}, Blob{encode(schedule.launch)}, schedule.user,
                 schedule.host, schedule.handled_until, schedule.last_look});
}

void Schedules::remove(const std::string& name) {
  database_.run("DELETE FROM schedules WHERE name = ?", {name});
  database_.run("DELETE FROM ticks WHERE schedule = ?", {name});
}

void Schedules::save(const std::string& schedule, Tick& tick) {
  if (tick.id != 0) {
    database_.run("UPDATE ticks SET outcome = ?, note = ?, started_run = ? WHERE id = ?",
                  {tick.outcome, tick.note, cell_or_null(tick.run), tick.id});
    return;
  }
  database_.run("INSERT INTO ticks VALUES (NULL, ?, ?, ?, ?, ?, NULL) RETURNING id",
                {schedule, tick.due, tick.outcome, tick.note, tick.trigger},
                [&](const Row& row) { tick.id = row.integer("id"); });
  database_.run(
      "DELETE FROM ticks WHERE schedule = ?1"
      " AND id <= (SELECT id FROM ticks WHERE schedule = ?1 ORDER BY id DESC LIMIT 1 OFFSET 1000)"
      " AND id IS NOT (SELECT max(id) FROM ticks WHERE schedule = ?1 AND started_run)",
      {schedule});
}

std::vector<Tick> Schedules::ticks_of(const std::string& schedule) {
  return database_.rows("SELECT * FROM ticks WHERE schedule = ? ORDER BY id DESC", {schedule},
                        read_tick);
}

std::string Schedules::trigger_of(RunId run) {
  return first_of(database_.rows("SELECT * FROM ticks WHERE started_run = ?", {run}, read_tick))
      .value_or(Tick())
      .trigger;
}

std::optional<std::string> Schedules::starter_of(RunId run) {
  return first_of(database_.rows("SELECT schedule FROM ticks WHERE started_run = ?", {run},
                                 [](const Row& row) { return row.bytes("schedule"); }));
}

}  // namespace flowrun
