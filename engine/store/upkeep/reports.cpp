#include "store/upkeep/reports.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/error.hpp>

#include "store/loss_check.hpp"
#include "store/run_needs.hpp"
#include "store/schedules.hpp"
#include "store/schema.hpp"
#include "store/store_users.hpp"
#include "store/upkeep/places.hpp"

namespace flowrun::upkeep {
namespace {

/// The size of each blob over all its copies, by digest in hexadecimal.
using BlobSizes = std::unordered_map<std::string, std::uint64_t>;

/// Adds up what each holder needs. All additions for one holder must come together.
class Shares {
 public:
  void add_own(const std::string& holder, std::uint64_t size) {
    holders_[holder].size += size;
    holders_[holder].alone += size;
  }

  void add_blob(const std::string& holder, const Digest& blob, std::uint64_t size) {
    Space::Holder* const adding = &holders_[holder];
    auto& [last, is_shared] = blobs_[blob];
    if (last == adding) return;
    adding->size += size;
    if (!last) {
      adding->alone += size;
    } else if (!std::exchange(is_shared, true)) {
      last->alone -= size;
    }
    last = adding;
  }

  std::vector<Space::Holder> sorted() const {
    std::vector<Space::Holder> all;
    all.reserve(holders_.size());
    for (const auto& [name, holder] : holders_) all.push_back({name, holder.size, holder.alone});
    std::ranges::stable_sort(all, std::greater(), [](const Space::Holder& one) {
      return std::pair(one.alone, one.size);
    });
    return all;
  }

 private:
  std::map<std::string, Space::Holder> holders_;
  std::unordered_map<Digest, std::pair<Space::Holder*, bool>> blobs_;
};

BlobSizes measure_parts(const StoreFolder& store, Space& space) {
  BlobSizes sizes;
  for (const std::unique_ptr<BlobFolder>& blobs : blob_folders(store)) {
    try {
      Space::Part part{"blobs", blobs->place().address};
      for (const BlobFolder::Item& item : blobs->list("")) {
        if (item.digest().empty()) continue;
        sizes[item.digest()] += item.size;
        part.size += item.size;
      }
      space.parts.push_back(std::move(part));
    } catch (const std::exception& error) {
      space.problems.emplace_back(error.what());
    }
  }
  for (const char* kind : {"programs", "logs", "cache", "scratch"})
    space.parts.push_back({kind, store.root() / kind, bytes_under(store.root() / kind)});
  space.parts.push_back(
      {"catalog", store.catalog(),
       bytes_under(store.catalog()) + bytes_under(store.catalog().native() + "-wal")});
  return sizes;
}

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

/// What is wrong with a stored executable. Empty if it is sound.
std::string fault_of_program(const fs::path& file, const Digest& code) {
  if (!fs::exists(file)) return fmt::format("its executable {} is missing", file.native());
  if (Digest::of_file(file) == code) return "";
  return fmt::format("its executable {} is damaged", file.native());
}

/// Returns none, and adds to the verdict, if their rows cannot be read.
std::vector<Schedule> read_schedules(const StoreFolder& store, Verdict& verdict) try {
  return Schedules(store.catalog()).all();
} catch (const std::exception& error) {
  verdict.damage.push_back({"schedules", error.what()});
  return {};
}

/// Returns only the run's own executable, and adds to the verdict, if its rows cannot be read.
RunNeeds read_run(Catalog& catalog, const RunRecord& run, Verdict& verdict) try {
  return RunNeeds::of(catalog, run);
} catch (const std::exception& error) {
  verdict.damage.push_back({run.name(), error.what()});
  return {.programs = {run.code}};
}

}  // namespace

Space measure_space(const StoreFolder& store) {
  Catalog catalog(store.catalog());
  Space space;
  BlobSizes sizes = measure_parts(store, space);
  BlobSizes unneeded = sizes;
  const ArtifactStore artifacts(BlobStore(store.blobs()), store.scratch());

  std::vector<RunRecord> runs = catalog.runs();
  std::ranges::stable_sort(runs, {}, &RunRecord::flow);
  Shares by_run;
  Shares by_flow;
  for (const RunRecord& run : runs) {
    const std::uint64_t logs = bytes_under(store.logs(run.id));
    by_run.add_own(run.name(), logs);
    by_flow.add_own(run.flow, logs);
    for (const RunNeeds::Need& need : RunNeeds::of(catalog, run).artifacts) {
      try {
        for (const Digest& blob : need.blobs(artifacts, true)) {
          by_run.add_blob(run.name(), blob, sizes[blob.hex()]);
          by_flow.add_blob(run.flow, blob, sizes[blob.hex()]);
          unneeded.erase(blob.hex());
        }
      } catch (const LostBlob& lost) {
        if (need.is_fleeting) continue;
        space.problems.push_back(fmt::format("{}/{}: {}", run.name(), need.address, lost.what()));
      }
    }
  }
  space.runs = by_run.sorted();
  space.flows = by_flow.sorted();
  for (const auto& [digest, size] : unneeded) space.unneeded += size;
  return space;
}

Verdict verify_store(const StoreFolder& store) {
  use_store(store);  // So that `gc` removes nothing that is being checked.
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
  std::map<Digest, std::string> faults;
  const auto check_program = [&](const std::string& owner, const Digest& code) {
    const auto [fault, is_new] = faults.try_emplace(code);
    if (is_new) fault->second = fault_of_program(store.program(code), code);
    if (!fault->second.empty()) verdict.damage.push_back({owner, fault->second});
  };

  Catalog catalog(store.catalog());
  for (const RunRecord& run : catalog.runs()) {
    ++verdict.runs;
    const RunNeeds needs = read_run(catalog, run, verdict);
    for (const RunNeeds::Need& need : needs.artifacts) {
      if (need.is_fleeting || need.was_dropped(artifacts)) continue;
      if (const auto loss = check.loss_in(need.artifact))
        verdict.damage.push_back({run.name() + "/" + need.address, *loss});
    }
    // A run resumes without its reused tasks' executables, so an archive need not bring them.
    for (const Digest& code : needs.programs) {
      if (code == run.code || fs::exists(store.program(code))) check_program(run.name(), code);
    }
  }
  for (const Schedule& schedule : read_schedules(store, verdict))
    check_program("schedule " + schedule.name, schedule.code);
  verdict.blobs = check.blobs_seen();
  return verdict;
}

}  // namespace flowrun::upkeep
