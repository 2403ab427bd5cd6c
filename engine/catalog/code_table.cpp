// The part of `Catalog` that keeps the code of each run's tasks.

#include "catalog/catalog.hpp"

namespace flowrun {
namespace {

constexpr const char* select_step = "SELECT substr(name, 1, instr(name || '.', '.') - 1) AS step";

Code read_code(const Row& row) { return decode<Code>(row.bytes("description")); }

}  // namespace

void Catalog::save(RunId run, const Code& code) {
  database_.run("INSERT OR IGNORE INTO codes VALUES (?, ?, ?)",
                {run, Blob{std::string(code.fingerprint().bytes())}, Blob{encode(code)}});
}

std::optional<Code> Catalog::find_code(const Digest& fingerprint) {
  return first_of(database_.rows("SELECT description FROM codes WHERE fingerprint = ? LIMIT 1",
                                 {Blob{std::string(fingerprint.bytes())}}, read_code));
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

}  // namespace flowrun
