#include "store/tags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun {
namespace {

void record_change(Database& database, const char* action, RunId run, const std::string& tag,
                   const std::vector<std::string>& taken_from = {}) {
  const Owner me = Owner::this_process();
  database.run(
      "INSERT INTO tag_changes SELECT ?, ?, ?, ?, ?, flow, number, ? FROM runs WHERE id = ?",
      {unix_time(), me.user, me.host, action, tag, fmt::to_string(fmt::join(taken_from, " ")),
       run});
}

bool has_rows(Database& database, const std::string& sql, RunId run, const std::string& tag) {
  return !database.rows(sql, {run, tag}, [](const Row&) { return 1; }).empty();
}

constexpr const char* insert_tag = "INSERT OR IGNORE INTO tags VALUES (?, ?) RETURNING 1";

}  // namespace

std::vector<std::string> tags_of(Database& database, RunId run) {
  return database.rows("SELECT tag FROM tags WHERE run = ?", {run},
                       [](const Row& row) { return row.bytes("tag"); });
}

void add_tag(Database& database, RunId run, const std::string& tag) {
  const char* was_moved =
      "SELECT 1 FROM tag_changes JOIN runs USING (flow) WHERE id = ? AND tag = ? AND action = "
      "'moved'";
  if (has_rows(database, was_moved, run, tag)) {
    move_tag(database, run, tag);
  } else if (has_rows(database, insert_tag, run, tag)) {
    record_change(database, "added", run, tag);
  }
}

void remove_tag(Database& database, RunId run, const std::string& tag) {
  if (has_rows(database, "DELETE FROM tags WHERE run = ? AND tag = ? RETURNING 1", run, tag))
    record_change(database, "removed", run, tag);
}

void move_tag(Database& database, RunId run, const std::string& tag) {
  const std::vector<std::string> others = database.rows(
      "DELETE FROM tags WHERE run != ?1 AND tag = ?2"
      " AND run IN (SELECT id FROM runs WHERE flow = (SELECT flow FROM runs WHERE id = ?1))"
      " RETURNING (SELECT flow || '/' || number FROM runs WHERE id = run) AS address",
      {run, tag}, [](const Row& row) { return row.bytes("address"); });
  if (has_rows(database, insert_tag, run, tag) || !others.empty())
    record_change(database, "moved", run, tag, others);
}

std::vector<TagChange> tag_changes(Database& database, const std::string& flow) {
  return database.rows(
      "SELECT *, flow || '/' || number AS address FROM tag_changes WHERE ? IN ('', flow)"
      " ORDER BY rowid DESC",
      {flow}, [](const Row& row) {
        return TagChange{row.real("time"),
                         row.bytes("user"),
                         row.bytes("host"),
                         row.bytes("action"),
                         row.bytes("tag"),
                         row.bytes("address"),
                         split(row.bytes("taken_from"), ' ')};
      });
}

}  // namespace flowrun
