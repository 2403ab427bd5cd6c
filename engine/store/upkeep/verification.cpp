#include "store/upkeep/verification.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>

#include "model/plan.hpp"
#include "store/loss_check.hpp"
#include "store/schema.hpp"
#include "store/store_users.hpp"
#include "store/upkeep/census.hpp"

namespace flowrun::upkeep {
namespace {

void check_catalog(const StoreFolder& store, Verdict& verdict) {
  Database database(store.catalog(), catalog_migrations);
  const auto report = [&](const Row& row) {
    if (const std::string finding = row.bytes("finding"); finding != "ok")
      verdict.damage.push_back({"catalog", finding});
  };
  try {
    database.run("SELECT integrity_check AS finding FROM pragma_integrity_check", {}, report);
    database.run(
        "SELECT flow || '/' || number || ' resumes a run that it lacks' AS finding FROM runs"
        " WHERE resumed_from NOT IN (SELECT id FROM runs)",
        {}, report);
    database.run(
        "SELECT flow || '/' || runs.number || '/' || name || ' lacks its attempts' AS finding"
        " FROM tasks JOIN runs ON id = tasks.run"
        " WHERE id NOT IN (SELECT run FROM removed_runs)"
        " AND (origin_run NOT IN (SELECT id FROM runs)"
        " OR tasks.attempts > 0 AND NOT EXISTS"
        " (SELECT 1 FROM attempts AS tried WHERE tried.run = origin_run AND tried.task = "
        "origin_task))",
        {}, report);
  } catch (const Error& error) {
    verdict.damage.push_back({"catalog", error.what()});
  }
}

/// Empty if it is sound.
std::string fault_of_program(const fs::path& file, const Digest& code) {
  if (!fs::exists(file)) return fmt::format("its executable {} is missing", file.native());
  if (Digest::of_file(file) == code) return "";
  return fmt::format("its executable {} is damaged", file.native());
}

/// Nothing, with a report, if its rows cannot be read.
std::optional<RunNeeds> read_run(Catalog& catalog, const RunRecord& run, Verdict& verdict) try {
  plan_from_text(catalog.inputs_of(run.id).plan);
  return RunNeeds::of(catalog, run);
} catch (const std::exception& error) {
  verdict.damage.push_back({run.name(), error.what()});
  return std::nullopt;
}

}  // namespace

Verdict verify_store(const StoreFolder& store) {
  use_store(store);  // So that `gc` takes nothing from under it.
  Verdict verdict;
  check_catalog(store, verdict);

  BlobLocation location = store.blobs();
  std::optional<TemporaryFolder> downloads;
  if (!location.access.cache.empty()) {
    location.access.cache = downloads.emplace().path();
    location.access.cache_bytes = 0;
  }
  const ArtifactStore artifacts(BlobStore(location), store.scratch());
  LossCheck check(artifacts, LossCheck::Depth::everything);
  std::map<Digest, std::string> programs;

  Catalog catalog(store.catalog());
  for (const RunRecord& run : catalog.runs()) {
    ++verdict.runs;
    for (const auto& [address, artifact] :
         read_run(catalog, run, verdict).value_or(RunNeeds()).artifacts) {
      if (const auto loss = check.loss_in(artifact))
        verdict.damage.push_back({run.name() + "/" + address, *loss});
    }
    const auto [program, is_new] = programs.try_emplace(run.code);
    if (is_new) program->second = fault_of_program(store.program(run.code), run.code);
    if (!program->second.empty()) verdict.damage.push_back({run.name(), program->second});
  }
  verdict.blobs = check.blobs_seen();
  return verdict;
}

}  // namespace flowrun::upkeep
