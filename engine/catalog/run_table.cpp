// The part of `Catalog` that finds runs.

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/text.hpp>

#include "catalog/catalog.hpp"
#include "catalog/stored_parameters.hpp"

namespace flowrun {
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

/// A list as one value, for `IN (SELECT value FROM json_each(?))`.
Cell json_list(const auto& items) { return fmt::format("[{}]", fmt::join(items, ",")); }

constexpr const char* is_kept = "id NOT IN (SELECT run FROM removed_runs)";
constexpr const char* is_tagged = "EXISTS (SELECT 1 FROM tags WHERE run = id) AS is_tagged";

}  // namespace

/// Pieces of SQL, which never hold a user's text, and the values for their question marks.
struct Catalog::RunQuery {
  std::string sql;
  std::vector<Cell> values{};

  void add(std::string_view piece, std::initializer_list<Cell> cells) {
    sql += piece;
    values.insert(values.end(), cells);
  }
};

std::vector<std::string> run_status_names() {
  return {"running", "succeeded", "failed", "cancelled", "crashed"};
}

Status parse_run_status(const std::string& name) {
  const std::vector<std::string> names = run_status_names();
  if (std::ranges::count(names, name) > 0) return status_named(name);
  throw UsageError(fmt::format("no run can be '{}'{}", name, suggest(name, names)));
}

std::vector<RunRecord> Catalog::select_runs(const std::string& condition,
                                            const std::vector<Cell>& values) {
  std::vector<RunRecord> found = database_.rows(
      fmt::format("SELECT *, {} FROM runs {}", is_tagged, condition), values, [&](const Row& row) {
        RunRecord run = read_run(row);
        if (row.integer("is_tagged") != 0) run.tags = tags_of(run.id);
        return run;
      });
  for (RunRecord& run : found) {
    if (run.status != Status::crashed) continue;
    // It may have finished, and exited, between the query and the look at its process.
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
    const RunInputs inputs{.parameters = decode<StoredParameters>(row.bytes("parameters"))};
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
                   .started = row.real("started")};
    if (row.has("finished")) brief.finished = row.real("finished");
    if (row.integer("is_tagged") != 0) brief.tags = tags_of(brief.id);
    return brief;
  };
  std::vector<RunBrief> found = database_.rows(
      fmt::format("SELECT id, flow, number, status, started, finished, {} FROM runs {}", is_tagged,
                  query.sql),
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

std::optional<RunRecord> Catalog::find_run(const std::string& flow, std::int64_t number) {
  return first_of(
      select_runs(fmt::format("WHERE flow = ? AND number = ? AND {}", is_kept), {flow, number}));
}

}  // namespace flowrun
