#include "store/catalog.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/units.hpp>
#include <flowrun/support/user.hpp>

#include "store/schema.hpp"

namespace flowrun {
namespace {

void require_run(Database& database, RunId run, std::string_view role) {
  bool is_there = false;
  database.run("SELECT 1 FROM runs WHERE id = ? AND id NOT IN (SELECT run FROM removed_runs)",
               {run}, [&](const Row&) { is_there = true; });
  if (!is_there) throw Error("the run " + std::string(role) + " has just been removed");
}

RunRecord read_run(const Row& row) {
  RunRecord run{
      .id = row.integer("id"),
      .flow = row.bytes("flow"),
      .number = row.integer("number"),
      .status = status_named(row.bytes("status")),
      .error = row.bytes("error"),
      .seed = static_cast<std::uint64_t>(row.integer("seed")),
      .started = row.real("started"),
      .owner = {.user = row.bytes("user"),
                .host = row.bytes("host"),
                .boot = row.bytes("boot"),
                .process = static_cast<int>(row.integer("process")),
                .process_start = static_cast<std::uint64_t>(row.integer("process_start"))},
      .source = row.bytes("source"),
      .code = Digest::from_bytes(row.bytes("code")),
      .folder = row.bytes("folder"),
      .git_commit = row.bytes("git_commit"),
      .git_dirty = row.integer("git_dirty") != 0};
  if (row.has("resumed_from")) run.resumed_from = row.integer("resumed_from");
  if (row.has("finished")) run.finished = row.real("finished");
  if (run.status == Status::running && !is_alive(run.owner, row.real("heartbeat"))) {
    run.status = Status::crashed;
    run.finished = row.real("heartbeat");
  }
  return run;
}

/// A list as one value, for `IN (SELECT value FROM json_each(?))`.
Cell json_list(const auto& items) { return fmt::format("[{}]", fmt::join(items, ",")); }

constexpr const char* is_kept = "id NOT IN (SELECT run FROM removed_runs)";
constexpr const char* is_tagged = "EXISTS (SELECT 1 FROM tags WHERE run = id) AS is_tagged";

using NamedPairs = std::vector<std::pair<std::string, Artifact>>;

std::string select_tasks(const std::string& more_columns, const std::string& condition) {
  return "SELECT *" + more_columns + " FROM tasks LEFT JOIN task_details USING (run, task) WHERE " +
         condition;
}

/// Finds results by the key in the first value, through the index `results_by_key`.
constexpr const char* is_result_with_key =
    "substr(key, 1, 4) = substr(?1, 1, 4) AND key = ?1 AND status IN ('succeeded', 'pruned')";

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
  if (row.has("trial")) {
    TrialRecord& trial = task.trial.emplace(decode<TrialRecord>(row.bytes("trial")));
    // Version 1 of the store has no goals.
    if (trial.goals.objectives.empty()) trial.goals.objectives = {{.maximize = trial.maximize}};
  }
  for (auto& [name, artifact] : decode<NamedPairs>(row.bytes("artifacts"))) {
    task.artifacts.push_back({std::move(name), std::move(artifact)});
  }
  if (row.has("fingerprint")) task.fingerprint = Digest::from_bytes(row.bytes("fingerprint"));
  task.older_code = row.integer("older_code") != 0;
  if (row.has("metric_steps"))
    task.metric_steps = nlohmann::json::parse(row.bytes("metric_steps")).get<MetricSteps>();
  return task;
}

Status task_status(const Row& row, const RunRecord& run) {
  const Status status = status_named(row.bytes("status"));
  return status == Status::running && run.status == Status::crashed ? Status::crashed : status;
}

auto task_reader_for(const RunRecord& run) {
  return [&run](const Row& row) {
    TaskRecord task = read_task(row);
    task.status = task_status(row, run);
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

constexpr const char* select_step = "SELECT substr(name, 1, instr(name || '.', '.') - 1) AS step";

Code read_code(const Row& row) { return decode<Code>(row.bytes("description")); }

Charge read_charge(const Row& row) {
  Charge charge{.name = row.bytes("name"),
                .is_share = row.integer("is_share") != 0,
                .machine_type = row.bytes("machine_type"),
                .started = row.real("started")};
  if (row.has("task")) charge.task = row.integer("task");
  if (row.has("hourly")) charge.hourly = row.real("hourly");
  if (row.has("finished")) charge.finished = row.real("finished");
  return charge;
}

}  // namespace

Catalog::Catalog(const fs::path& path) : database_(path, catalog_migrations) {}

/// The run, and those that it resumes, back to the last that succeeded.
std::set<RunId> Catalog::unfinished_line_of(RunRecord last) {
  std::set<RunId> line;
  for (; last.status != Status::succeeded; last = run(*last.resumed_from)) {
    line.insert(last.id);
    if (!last.resumed_from) break;
  }
  return line;
}

void Catalog::claim_work_of(RunId resumed) {
  require_run(database_, resumed, "to resume");
  const RunRecord earlier = run(resumed);
  const std::set<RunId> line = unfinished_line_of(earlier);
  if (line.empty()) return;
  for (const RunRecord& other :
       select_runs("WHERE status = 'running' AND flow = ?", {earlier.flow})) {
    if (std::ranges::none_of(unfinished_line_of(other),
                             [&](RunId id) { return line.contains(id); }))
      continue;
    if (other.status == Status::running) {
      throw UsageError(fmt::format("{} is already doing the work that {} left; to stop it: {}",
                                   other.name(), earlier.name(),
                                   command_to_type("cancel " + other.name())));
    }
    disown(other.id);
  }
}

void Catalog::disown(RunId run) {
  database_.run(
      "UPDATE runs SET status = 'crashed', finished = heartbeat WHERE id = ? AND status = "
      "'running'",
      {run});
}

void Catalog::create_run(RunRecord& run, const RunInputs& inputs) {
  transaction([&] {
    if (run.resumed_from) claim_work_of(*run.resumed_from);
    database_.run(
        "INSERT INTO flows VALUES (?, 1) ON CONFLICT DO UPDATE SET last_run = last_run + 1"
        " RETURNING last_run",
        {run.flow}, [&](const Row& row) { run.number = row.integer("last_run"); });
    const Owner& owner = run.owner;
    database_.run(
        "INSERT INTO runs (flow, number, status, resumed_from, seed, started, heartbeat, user,"
        " host, boot, process, process_start, source, code, folder, git_commit, git_dirty)"
        " VALUES (?, ?, 'running', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        {run.flow, run.number, cell_or_null(run.resumed_from), static_cast<std::int64_t>(run.seed),
         run.started, run.started, owner.user, owner.host, owner.boot, owner.process,
         static_cast<std::int64_t>(owner.process_start), run.source, blob_of(run.code), run.folder,
         run.git_commit, run.git_dirty ? 1 : 0},
        [&](const Row& row) { run.id = row.integer("id"); });
    database_.run("INSERT INTO run_inputs VALUES (?, ?, ?, ?, ?, ?, ?)",
                  {run.id, Blob{inputs.plan}, Blob{encode(inputs.parameters)},
                   Blob{encode(inputs.overrides)}, Blob{encode(inputs.forced_steps)},
                   cell_or_null(inputs.max_workers), inputs.require_gpu ? 1 : 0});
    for (const std::string& tag : run.tags) add_tag(database_, run.id, tag);
  });
}

void Catalog::finish_run(const RunRecord& run) {
  database_.run("UPDATE runs SET status = ?, error = ?, finished = ? WHERE id = ?",
                {std::string(name_of(run.status)), run.error, cell_or_null(run.finished), run.id});
}

void Catalog::renew_heartbeat(RunId run) {
  bool is_owner = false;
  database_.run("UPDATE runs SET heartbeat = ? WHERE id = ? AND status = 'running' RETURNING 1",
                {unix_time(), run}, [&](const Row&) { is_owner = true; });
  if (!is_owner) {
    throw Error(
        "this run gave no sign of life for a minute, and another command has taken over its work; "
        "nothing more is recorded");
  }
}

void Catalog::request_cancel(RunId run) {
  transaction([&] { database_.run("UPDATE runs SET cancel_requested = 1 WHERE id = ?", {run}); });
}

bool Catalog::cancel_requested(RunId run) {
  bool requested = false;
  database_.run("SELECT 1 FROM runs WHERE id = ? AND cancel_requested", {run},
                [&](const Row&) { requested = true; });
  return requested;
}

void Catalog::change_tags(RunId run, const TagEdit& edit) {
  transaction([&] {
    require_run(database_, run, "to tag");
    for (const std::string& tag : edit.removed) remove_tag(database_, run, tag);
    for (const std::string& tag : edit.added) add_tag(database_, run, tag);
    for (const std::string& tag : edit.moved) move_tag(database_, run, tag);
  });
}

bool Catalog::has_parameter(const Artifact& value) {
  bool has = false;
  database_.run(
      "SELECT 1 FROM run_inputs WHERE instr(parameters, ?)"
      " AND run NOT IN (SELECT run FROM removed_runs) ORDER BY run DESC LIMIT 1",
      {Blob{value.encode()}}, [&](const Row&) { has = true; });
  return has;
}

std::vector<std::string> Catalog::tags(const std::string& flow) {
  return database_.rows(
      "SELECT DISTINCT tag FROM tags JOIN runs ON id = run WHERE ? IN ('', flow) ORDER BY tag",
      {flow}, [](const Row& row) { return row.bytes("tag"); });
}

std::vector<std::string> Catalog::flows() {
  return database_.rows(
      "SELECT name FROM flows WHERE EXISTS (SELECT 1 FROM runs WHERE flow = name"
      " AND id NOT IN (SELECT run FROM removed_runs))",
      {}, [](const Row& row) { return row.bytes("name"); });
}

std::set<std::string> Catalog::forced_steps_of(RunId run) {
  return database_
      .rows("SELECT forced_steps FROM run_inputs WHERE run = ?", {run},
            [](const Row& row) { return decode<std::set<std::string>>(row.bytes("forced_steps")); })
      .at(0);
}

RunInputs Catalog::inputs_of(RunId run) {
  RunInputs inputs;
  database_.run("SELECT * FROM run_inputs WHERE run = ?", {run}, [&](const Row& row) {
    inputs.plan = row.bytes("plan");
    inputs.parameters = decode<Parameters>(row.bytes("parameters"));
    inputs.overrides = decode<decltype(inputs.overrides)>(row.bytes("overrides"));
    inputs.forced_steps = decode<decltype(inputs.forced_steps)>(row.bytes("forced_steps"));
    if (row.has("max_workers")) inputs.max_workers = static_cast<int>(row.integer("max_workers"));
    inputs.require_gpu = row.integer("require_gpu") != 0;
  });
  return inputs;
}

/// Pieces of SQL, which never hold a user's text, and the values for their question marks.
struct Catalog::RunQuery {
  std::string sql;
  std::vector<Cell> values{};

  void add(std::string_view piece, std::initializer_list<Cell> cells) {
    sql += piece;
    values.insert(values.end(), cells);
  }
};

std::vector<RunRecord> Catalog::select_runs(const std::string& condition,
                                            const std::vector<Cell>& values) {
  std::vector<RunRecord> found = database_.rows(
      fmt::format("SELECT *, {} FROM runs {}", is_tagged, condition), values, [&](const Row& row) {
        RunRecord run = read_run(row);
        if (row.integer("is_tagged") != 0) run.tags = tags_of(database_, run.id);
        return run;
      });
  for (RunRecord& run : found) {
    if (run.status != Status::crashed) continue;
    // The run may have finished, and exited, between the query and the look at its process.
    RunRecord again =
        first_of(database_.rows("SELECT * FROM runs WHERE id = ?", {run.id}, read_run))
            .value_or(run);
    again.tags = std::move(run.tags);
    run = std::move(again);
  }
  return found;
}

Catalog::RunQuery Catalog::conditions_of(const RunFilter& filter) {
  RunQuery query{fmt::format("WHERE {}", is_kept)};
  if (!filter.flow.empty()) query.add(" AND flow = ?", {filter.flow});
  if (!filter.user.empty()) query.add(" AND user = ?", {filter.user});
  if (filter.started_after) query.add(" AND started >= ?", {*filter.started_after});
  if (filter.started_before) query.add(" AND started < ?", {*filter.started_before});
  if (const auto& id = filter.resumed_from)
    query.add(" AND id > ? AND resumed_from = ?", {*id, *id});
  for (const std::string& tag : filter.tags)
    query.add(" AND id IN (SELECT run FROM tags WHERE tag = ?)", {tag});
  if (!filter.statuses.empty()) {
    std::vector<std::string> names(filter.statuses.size());
    std::ranges::transform(filter.statuses, names.begin(),
                           [](Status status) { return fmt::format(R"("{}")", name_of(status)); });
    query.add(
        " AND iif(id IN (SELECT value FROM json_each(?)), 'crashed', status)"
        " IN (SELECT value FROM json_each(?))",
        {json_list(abandoned_runs()), json_list(names)});
  }
  // Within a flow, numbers and ids grow together.
  query.sql += filter.flow.empty() ? " ORDER BY id DESC" : " ORDER BY number DESC";
  return query;
}

Catalog::RunQuery Catalog::query_for(const RunFilter& filter) {
  RunQuery query = conditions_of(filter);
  if (!filter.accepts_parameters) {
    query.add(" LIMIT ? OFFSET ?", {filter.limit, filter.offset});
    return query;
  }
  std::vector<RunId> ids;
  std::int64_t to_skip = filter.offset;
  const auto add_if_on_page = [&](const Row& row) {
    if (std::ssize(ids) == filter.limit) return;
    const RunInputs inputs{.parameters = decode<Parameters>(row.bytes("parameters"))};
    if (filter.accepts_parameters(inputs.parameter_values()) && to_skip-- <= 0)
      ids.push_back(row.integer("id"));
  };
  database_.run("SELECT id, parameters FROM runs JOIN run_inputs ON run = id " + query.sql,
                query.values, add_if_on_page);
  return {"WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id DESC", {json_list(ids)}};
}

std::vector<RunId> Catalog::abandoned_runs() {
  std::vector<RunId> ids;
  for (const RunRecord& run : select_runs("WHERE status = 'running'", {})) {
    if (run.status == Status::crashed) ids.push_back(run.id);
  }
  return ids;
}

std::vector<RunRecord> Catalog::runs(const RunFilter& filter) {
  const RunQuery query = query_for(filter);
  return select_runs(query.sql, query.values);
}

std::vector<RunBrief> Catalog::briefs(const RunFilter& filter) {
  const RunQuery query = query_for(filter);
  const auto read_brief = [&](const Row& row) {
    RunBrief brief{.id = row.integer("id"),
                   .name = fmt::format("{}/{}", row.bytes("flow"), row.integer("number")),
                   .status = status_named(row.bytes("status")),
                   .started = row.real("started"),
                   .source = row.bytes("source")};
    if (row.has("finished")) brief.finished = row.real("finished");
    if (row.integer("is_tagged") != 0) brief.tags = tags_of(database_, brief.id);
    return brief;
  };
  std::vector<RunBrief> found = database_.rows(
      fmt::format("SELECT id, flow, number, status, started, finished, source, {} FROM runs {}",
                  is_tagged, query.sql),
      query.values, read_brief);
  for (RunBrief& brief : found) {
    if (brief.status == Status::running) brief = RunBrief::of(run(brief.id));  // Or crashed?
  }
  return found;
}

RunRecord Catalog::run(RunId id) {
  if (auto found = first_of(select_runs("WHERE id = ?", {id}))) return *std::move(found);
  throw Error(fmt::format("the catalog lacks the run with id {}; it may have been removed", id));
}

std::optional<RunRecord> Catalog::find_run(RunId id) {
  return first_of(select_runs(fmt::format("WHERE id = ? AND {}", is_kept), {id}));
}

std::optional<RunRecord> Catalog::find_run(const std::string& flow, std::int64_t number) {
  return first_of(
      select_runs(fmt::format("WHERE flow = ? AND number = ? AND {}", is_kept), {flow, number}));
}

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

std::vector<TaskRecord> Catalog::unfinished_tasks(const RunRecord& run) {
  // The condition is that of the index `unfinished_tasks`.
  return database_.rows(
      select_tasks("",
                   "run = ? AND status NOT IN ('succeeded', 'pruned', 'skipped')"
                   " AND (attempts > 0 OR checkpoint IS NOT NULL OR trial IS NOT NULL)"),
      {run.id}, task_reader_for(run));
}

std::vector<TaskRecord> Catalog::results_in(const std::vector<RunId>& runs, const Digest& key) {
  return database_.rows(select_tasks("", std::string(is_result_with_key) +
                                             " AND +run IN (SELECT value FROM json_each(?2))"),
                        {blob_of(key), json_list(runs)}, read_task);
}

void Catalog::survey(const RunRecord& run, const std::function<void(const TaskRecord&)>& on_task,
                     const std::function<void(const AttemptRecord&)>& on_attempt) {
  database_.snapshot([&] {
    database_.run("SELECT task, origin_run, name, status FROM tasks WHERE run = ?", {run.id},
                  [&](const Row& row) {
                    const TaskId id = row.integer("task");
                    on_task({.location = {run.id, id},
                             .origin = {row.integer("origin_run"), id},
                             .name = row.bytes("name"),
                             .status = task_status(row, run)});
                  });
    database_.run("SELECT * FROM attempts WHERE run = ?", {run.id},
                  [&](const Row& row) { on_attempt(read_attempt(row)); });
  });
}

std::vector<std::pair<TaskId, double>> Catalog::seconds_of_reused_tasks(RunId run) {
  return database_.rows(
      "SELECT tasks.task AS id, total(finished - started) AS seconds FROM tasks JOIN attempts"
      " ON (attempts.run, attempts.task) = (origin_run, origin_task)"
      " WHERE tasks.run = ?1 AND origin_run != ?1 GROUP BY 1",
      {run}, [](const Row& row) { return std::pair(row.integer("id"), row.real("seconds")); });
}

std::optional<TaskRecord> Catalog::find_task(const RunRecord& run, const std::string& name) {
  return first_of(database_.rows(select_tasks("", "run = ? AND name = ?"), {run.id, name},
                                 task_reader_for(run)));
}

std::vector<TaskRecord> Catalog::find_results(const Digest& key) {
  // Beside `max`, SQLite takes the other columns from the row that has the greatest value.
  return database_.rows(
      select_tasks(", max(origin_run)",
                   std::string(is_result_with_key) +
                       " AND fingerprint IS NOT NULL"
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

// A page at a time, so that a slow visitor holds no lock.
void Catalog::visit_metrics(TaskLocation origin, const std::function<void(const Metric&)>& visit) {
  constexpr std::int64_t page_size = 10'000;
  std::vector<Metric> page =
      database_.rows("SELECT * FROM metrics WHERE run = ? AND task = ? ORDER BY name, step LIMIT ?",
                     {origin.run, origin.task, page_size}, read_metric);
  while (!page.empty()) {
    std::ranges::for_each(page, visit);
    page = database_.rows(
        "SELECT * FROM metrics WHERE run = ? AND task = ? AND (name, step) > (?, ?)"
        " ORDER BY name, step LIMIT ?",
        {origin.run, origin.task, page.back().name, page.back().step, page_size}, read_metric);
  }
}

void Catalog::save(RunId run, const Code& code) {
  database_.run("INSERT OR IGNORE INTO codes VALUES (?, ?, ?)",
                {run, blob_of(code.fingerprint()), Blob{encode(code)}});
}

std::optional<Code> Catalog::find_code(const Digest& fingerprint) {
  return first_of(database_.rows("SELECT description FROM codes WHERE fingerprint = ? LIMIT 1",
                                 {blob_of(fingerprint)}, read_code));
}

std::vector<Code> Catalog::codes_of(RunId run) {
  return database_.rows("SELECT description FROM codes WHERE run = ?", {run}, read_code);
}

std::map<std::string, Artifact> Catalog::kept_code(RunId run) {
  std::map<std::string, Artifact> kept;
  for (Code& code : codes_of(run)) kept.merge(code.kept);
  return kept;
}

std::vector<Catalog::StepFingerprint> Catalog::fingerprints_of(RunId run) {
  return database_.rows(
      std::string(select_step) +
          ", fingerprint FROM tasks LEFT JOIN task_details USING (run, task) WHERE run = ?"
          " AND (attempts > 0 OR checkpoint IS NOT NULL) GROUP BY 1, 2 ORDER BY min(task)",
      {run}, [](const Row& row) {
        StepFingerprint found{.step = row.bytes("step")};
        if (row.has("fingerprint"))
          found.fingerprint = Digest::from_bytes(row.bytes("fingerprint"));
        return found;
      });
}

std::vector<std::string> Catalog::steps_from_older_code(RunId run) {
  return database_.rows(std::string(select_step) +
                            " FROM task_details CROSS JOIN tasks USING (run, task)"
                            " WHERE run = ? AND older_code GROUP BY 1 ORDER BY min(task)",
                        {run}, [](const Row& row) { return row.bytes("step"); });
}

void Catalog::save(RunId run, const Charge& charge) {
  database_.run(
      "INSERT OR REPLACE INTO charges VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      {run, charge.name, cell_or_null(charge.task), charge.is_share ? 1 : 0, charge.machine_type,
       cell_or_null(charge.hourly), charge.started, cell_or_null(charge.finished)});
}

Bill Catalog::bill(const RunRecord& run) {
  const double end = run.finished.value_or(unix_time());
  Bill bill;
  for (const Charge& charge : database_.rows("SELECT * FROM charges WHERE run = ? ORDER BY started",
                                             {run.id}, read_charge)) {
    if (!bill.total) bill.total.emplace();
    if (!charge.is_share) bill.total->add(charge, end);
    Cost& part =
        charge.task ? bill.tasks[*charge.task] : bill.machines.emplace_back(charge, Cost()).second;
    part.add(charge, end);
  }
  return bill;
}

}  // namespace flowrun
