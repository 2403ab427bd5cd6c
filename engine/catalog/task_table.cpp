// The half of `Catalog` that keeps tasks, their attempts and their metrics.

#include <cmath>

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/values.hpp>

#include "catalog/catalog.hpp"

namespace flowrun {
namespace {

using NamedPairs = std::vector<std::pair<std::string, Artifact>>;

std::string select_tasks(const std::string& more_columns, const std::string& condition) {
  return "SELECT *" + more_columns + " FROM tasks LEFT JOIN task_details USING (run, task) WHERE " +
         condition;
}

Blob blob_of(const Digest& digest) { return {std::string(digest.bytes())}; }

TaskRecord read_task(const Row& row) {
  TaskRecord task{.location = {row.integer("run"), row.integer("task")},
                  .origin = {row.integer("origin_run"), row.integer("origin_task")},
                  .name = row.bytes("name"),
                  .status = status_named(row.bytes("status")),
                  .caught = row.integer("caught") != 0,
                  .attempts = static_cast<int>(row.integer("attempts")),
                  .code = Digest::from_bytes(row.bytes("code")),
                  .items = decode<std::vector<Artifact>>(row.bytes("items")),
                  .inputs = decode<std::vector<Artifact>>(row.bytes("inputs"))};
  if (row.has("key")) task.key = Digest::from_bytes(row.bytes("key"));
  if (row.has("checkpoint")) task.checkpoint = Artifact::decode(row.bytes("checkpoint"));
  if (row.has("trial")) task.trial = decode<TrialRecord>(row.bytes("trial"));
  for (auto& [name, artifact] : decode<NamedPairs>(row.bytes("artifacts"))) {
    task.artifacts.push_back({std::move(name), std::move(artifact)});
  }
  if (row.has("fingerprint")) task.fingerprint = Digest::from_bytes(row.bytes("fingerprint"));
  task.older_code = row.integer("older_code") != 0;
  if (row.has("metric_steps"))
    task.metric_steps = nlohmann::json::parse(row.bytes("metric_steps")).get<MetricSteps>();
  return task;
}

auto task_reader_for(const RunRecord& run) {
  return [crashed = run.status == Status::crashed](const Row& row) {
    TaskRecord task = read_task(row);
    if (crashed && task.status == Status::running) task.status = Status::crashed;
    return task;
  };
}

AttemptRecord read_attempt(const Row& row) {
  AttemptRecord attempt{.task = {row.integer("run"), row.integer("task")},
                        .number = static_cast<int>(row.integer("number")),
                        .executor = row.bytes("executor"),
                        .devices = decode<std::vector<std::string>>(row.bytes("devices")),
                        .started = row.real("started"),
                        .peak_memory = static_cast<std::uint64_t>(row.integer("peak_memory")),
                        .job = row.bytes("job"),
                        .machine = row.bytes("machine")};
  if (row.has("host")) attempt.host = row.bytes("host");
  if (row.has("finished")) attempt.finished = row.real("finished");
  if (row.has("failure_kind")) {
    attempt.failure =
        Failure{static_cast<Failure::Kind>(row.integer("failure_kind")), row.bytes("failure_cause"),
                static_cast<int>(row.integer("failure_code"))};
  }
  return attempt;
}

Metric read_metric(const Row& row) {
  // SQLite stores NaN as NULL.
  return {row.bytes("name"), row.integer("step"),
          row.has("value") ? row.real("value") : std::nan(""), row.real("time")};
}

}  // namespace

void Catalog::save(const TaskRecord& task) {
  NamedPairs artifacts;
  for (const auto& [name, artifact] : task.artifacts) artifacts.emplace_back(name, artifact);
  database_.run("INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                {task.location.run, task.location.task, task.origin.run, task.origin.task,
                 task.name, std::string(name_of(task.status)), task.caught ? 1 : 0, task.attempts,
                 task.key ? Cell(blob_of(*task.key)) : nullptr, blob_of(task.code),
                 Blob{encode(task.items)}, Blob{encode(task.inputs)}, Blob{encode(artifacts)},
                 task.checkpoint ? Cell(Blob{task.checkpoint->encode()}) : nullptr,
                 task.trial ? Cell(Blob{encode(*task.trial)}) : nullptr});
  if (!task.key) return;
  const auto steps_as_json = [&] {
    return nlohmann::json(task.metric_steps)
        .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  database_.run("INSERT OR REPLACE INTO task_details VALUES (?, ?, ?, ?, ?)",
                {task.location.run, task.location.task,
                 task.fingerprint ? Cell(blob_of(*task.fingerprint)) : nullptr,
                 task.older_code ? 1 : 0, task.checkpoint ? Cell(steps_as_json()) : nullptr});
}

void Catalog::save(const AttemptRecord& attempt) {
  const std::optional<Failure>& failure = attempt.failure;
  database_.run("INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                {attempt.task.run, attempt.task.task, attempt.number, attempt.executor,
                 Blob{encode(attempt.devices)}, attempt.started, cell_or_null(attempt.finished),
                 failure ? Cell(static_cast<int>(failure->kind)) : nullptr,
                 failure ? Cell(failure->cause) : nullptr, failure ? Cell(failure->code) : nullptr,
                 static_cast<std::int64_t>(attempt.peak_memory), attempt.job,
                 cell_or_null(attempt.host), attempt.machine});
}

void Catalog::save(const MetricRecord& point) {
  const auto& [task, metric] = point;
  database_.run("INSERT OR REPLACE INTO metrics VALUES (?, ?, ?, ?, ?, ?)",
                {task.run, task.task, metric.name, metric.step, metric.value, metric.time});
}

void Catalog::copy_metrics(TaskLocation from, TaskLocation to) {
  database_.run(
      "INSERT OR IGNORE INTO metrics SELECT ?, ?, name, step, value, time FROM metrics"
      " WHERE run = ? AND task = ?",
      {to.run, to.task, from.run, from.task});
}

std::vector<TaskRecord> Catalog::tasks(const RunRecord& run) {
  return database_.rows(select_tasks("", "run = ? ORDER BY task"), {run.id}, task_reader_for(run));
}

std::optional<TaskRecord> Catalog::find_task(const RunRecord& run, const std::string& name) {
  return first_of(database_.rows(select_tasks("", "run = ? AND name = ?"), {run.id, name},
                                 task_reader_for(run)));
}

std::vector<TaskRecord> Catalog::find_results(const Digest& key) {
  // Beside `max`, SQLite takes the other columns from the row that has the greatest value.
  return database_.rows(
      select_tasks(", max(origin_run)",
                   "key = ? AND status IN ('succeeded', 'pruned') AND fingerprint IS NOT NULL"
                   " AND NOT older_code AND run NOT IN (SELECT run FROM removed_runs)"
                   " GROUP BY fingerprint ORDER BY origin_run DESC"),
      {blob_of(key)}, read_task);
}

std::vector<AttemptRecord> Catalog::attempts(TaskLocation origin) {
  return database_.rows("SELECT * FROM attempts WHERE run = ? AND task = ? ORDER BY number",
                        {origin.run, origin.task}, read_attempt);
}

std::vector<AttemptRecord> Catalog::jobs_of(RunId run) {
  return database_.rows("SELECT * FROM attempts WHERE run = ? AND host IS NOT NULL", {run},
                        read_attempt);
}

std::vector<Metric> Catalog::metrics(TaskLocation origin) {
  return database_.rows("SELECT * FROM metrics WHERE run = ? AND task = ? ORDER BY name, step",
                        {origin.run, origin.task}, read_metric);
}

}  // namespace flowrun
