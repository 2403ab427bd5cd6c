#include "catalog/catalog.hpp"

#include <algorithm>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/units.hpp>

#include "catalog/schema.hpp"

namespace flowrun {

// NOLINTNEXTLINE(misc-use-internal-linkage): cereal finds it by argument-dependent lookup
void serialize(auto& archive, ParameterRecord& parameter) {
  archive(cereal::make_nvp("value", parameter.value), cereal::make_nvp("paths", parameter.paths));
}

namespace {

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

}  // namespace

Status status_named(std::string_view name) {
  const auto* found = std::ranges::find(status_names, name);
  if (found == status_names.end())
    throw Error("the catalog holds an unknown status: " + std::string(name));
  return static_cast<Status>(found - status_names.begin());
}

Catalog::Catalog(const fs::path& path) : database_(path, catalog_migrations) {}

void Catalog::create_run(RunRecord& run, const RunInputs& inputs) {
  transaction([&] {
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
         static_cast<std::int64_t>(owner.process_start), run.source,
         Blob{std::string(run.code.bytes())}, run.folder, run.git_commit, run.git_dirty ? 1 : 0},
        [&](const Row& row) { run.id = row.integer("id"); });
    database_.run("INSERT INTO run_inputs VALUES (?, ?, ?, ?, ?, ?, ?)",
                  {run.id, Blob{inputs.plan}, Blob{encode(inputs.parameters)},
                   Blob{encode(inputs.overrides)}, Blob{encode(inputs.forced_steps)},
                   cell_or_null(inputs.max_workers), inputs.require_gpu ? 1 : 0});
    for (const std::string& tag : run.tags) {
      database_.run("INSERT OR IGNORE INTO tags VALUES (?, ?)", {run.id, tag});
    }
  });
}

void Catalog::finish_run(const RunRecord& run) {
  database_.run("UPDATE runs SET status = ?, error = ?, finished = ? WHERE id = ?",
                {std::string(name_of(run.status)), run.error, cell_or_null(run.finished), run.id});
}

void Catalog::renew_heartbeat(RunId run) {
  database_.run("UPDATE runs SET heartbeat = ? WHERE id = ?", {unix_time(), run});
}

void Catalog::request_cancel(RunId run) {
  database_.run("UPDATE runs SET cancel_requested = 1 WHERE id = ?", {run});
}

bool Catalog::cancel_requested(RunId run) {
  bool requested = false;
  database_.run("SELECT 1 FROM runs WHERE id = ? AND cancel_requested", {run},
                [&](const Row&) { requested = true; });
  return requested;
}

std::vector<RunRecord> Catalog::select_runs(const std::string& condition,
                                            const std::vector<Cell>& values) {
  std::vector<RunRecord> found =
      database_.rows("SELECT * FROM runs " + condition, values, read_run);
  for (RunRecord& run : found) {
    // It may have finished, and exited, between the query and the look at its process.
    if (run.status == Status::crashed) {
      run = database_.rows("SELECT * FROM runs WHERE id = ?", {run.id}, read_run).at(0);
    }
    run.tags = database_.rows("SELECT tag FROM tags WHERE run = ?", {run.id},
                              [](const Row& row) { return row.bytes("tag"); });
  }
  return found;
}

RunRecord Catalog::run(RunId id) { return select_runs("WHERE id = ?", {id}).at(0); }

std::optional<RunRecord> Catalog::find_run(const std::string& flow, std::int64_t number) {
  return first_of(select_runs("WHERE flow = ? AND number = ?", {flow, number}));
}

std::vector<RunRecord> Catalog::runs(const std::string& flow, std::int64_t limit) {
  if (flow.empty()) return select_runs("ORDER BY id DESC LIMIT ?", {limit});
  return select_runs("WHERE flow = ? ORDER BY number DESC LIMIT ?", {flow, limit});
}

std::vector<std::string> Catalog::flows() {
  return database_.rows("SELECT name FROM flows", {},
                        [](const Row& row) { return row.bytes("name"); });
}

RunInputs Catalog::inputs_of(RunId run) {
  RunInputs inputs;
  database_.run("SELECT * FROM run_inputs WHERE run = ?", {run}, [&](const Row& row) {
    inputs.plan = row.bytes("plan");
    inputs.parameters = decode<decltype(inputs.parameters)>(row.bytes("parameters"));
    inputs.overrides = decode<decltype(inputs.overrides)>(row.bytes("overrides"));
    inputs.forced_steps = decode<decltype(inputs.forced_steps)>(row.bytes("forced_steps"));
    if (row.has("max_workers")) inputs.max_workers = static_cast<int>(row.integer("max_workers"));
    inputs.require_gpu = row.integer("require_gpu") != 0;
  });
  return inputs;
}

}  // namespace flowrun
