#include <utility>

#include <fmt/format.h>

#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "core/validate.hpp"
#include "model/options.hpp"
#include "store/archives/run_archive.hpp"
#include "store/archives/run_copier.hpp"
#include "store/archives/tar.hpp"

namespace flowrun {
namespace {

RunManifest read_manifest(TarReader& tar) {
  constexpr std::size_t largest = std::size_t{1} << 30;
  if (tar.next() != RunManifest::file_name) throw UsageError("it is not an exported run");
  std::string text;
  tar.read([&](std::string_view chunk) {
    text += chunk;
    if (text.size() > largest) throw UsageError("its list of files is too long");
  });
  return RunManifest::parse(text);
}

/// Streams the tar's current file into `target`, and throws unless it has this sum.
void read_checked(TarReader& tar, const std::string& name, const std::string& sum, auto& target) {
  Hasher hasher;
  tar.read([&](std::string_view chunk) {
    hasher.update(chunk);
    target.write(chunk);
  });
  if (hasher.finish().hex() != sum) throw UsageError(fmt::format("{} in it is damaged", name));
}

/// Blobs go straight to the store, where nothing refers to them yet, and the rest to `folder`.
std::set<Digest> unpack(TarReader& tar, const RunManifest& manifest, const BlobStore& store,
                        const fs::path& folder) {
  std::map<std::string, std::string> awaited = manifest.files;
  std::set<Digest> blobs;
  while (const auto name = tar.next()) {
    const auto listed = awaited.extract(*name);
    if (listed.empty())
      throw UsageError(fmt::format("'{}' in it is not on its list of files", one_line(*name, 200)));
    if (name->starts_with("blobs/")) {
      BlobWriter blob(store, folder);
      read_checked(tar, *name, listed.mapped(), blob);
      blobs.insert(blob.commit());
    } else {
      PendingFile file(folder);
      read_checked(tar, *name, listed.mapped(), file);
      fs::create_directories((folder / *name).parent_path());
      file.commit(folder / *name);
    }
  }
  if (!awaited.empty()) throw UsageError("it lacks " + awaited.begin()->first);
  return blobs;
}

/// What commands take for granted when they show a task.
void check_imported_task(Catalog& catalog, const Plan& plan, const TaskRecord& task) {
  const Plan::Node* step = plan.find_step(task.step());
  if (!step || task.name.find('/') != std::string::npos)
    throw Error(fmt::format("'{}' cannot be the name of a task", one_line(task.name, 200)));
  if (task.inputs.size() > step->inputs.size() ||
      (task.status == Status::succeeded && task.artifacts.size() < step->outputs.size()))
    throw Error(fmt::format("{} does not fit its step", one_line(task.name, 200)));
  if (task.attempts < 0 || std::cmp_less(catalog.attempts(task.origin).size(), task.attempts))
    throw Error(fmt::format("it lacks attempts of {}", one_line(task.name, 200)));
}

/// Opening a `Catalog` brings an older file up to date, and refuses a newer one.
RunContents read_unpacked_catalog(const fs::path& file, RunId id) try {
  Catalog catalog(file);
  RunContents contents = contents_of(catalog, id);
  for (const RunRecord& run : contents.runs) {
    if (!is_valid_name(run.flow) || run.number < 1 || run.number > INT32_MAX)
      throw Error(fmt::format("'{}' cannot be the name of a run", one_line(run.name(), 200)));
    const Plan plan = plan_from_text(catalog.inputs_of(run.id).plan);
    validate(plan);
    for (const TaskRecord& task : catalog.tasks(run)) check_imported_task(catalog, plan, task);
  }
  return contents;
} catch (const std::exception& error) {
  throw UsageError(fmt::format("its catalog cannot be read: {}", error.what()));
}

void check_blobs(const ArtifactStore& store, const RunContents& contents,
                 const std::set<Digest>& unpacked) {
  const auto require = [&](const Digest& blob) {
    if (!unpacked.contains(blob)) throw UsageError("it lacks blobs/" + blob.hex());
  };
  for (const RunNeeds::Need& need : contents.artifacts)
    std::ranges::for_each(need.blobs(store, false, require), require);
}

/// Adds the rows, with the logs in place before they show.
RunCopier::Arrivals add_runs(const StoreFolder& store, const std::vector<RunRecord>& runs,
                             const fs::path& unpacked) {
  RunCopier copier(unpacked / RunManifest::catalog_name, store.catalog());
  std::vector<fs::path> placed;
  const auto place_logs = [&](const RunCopier::Arrivals& arrivals) {
    for (const auto& [id, arrival] : arrivals) {
      const fs::path logs = unpacked / "logs" / std::to_string(id);
      if (!arrival.is_new || !fs::exists(logs)) continue;
      const fs::path& target = placed.emplace_back(store.logs(arrival.id));
      create_folders(target.parent_path());
      fs::remove_all(target);  // No run has this id, so any logs are from a killed import.
      fs::rename(logs, target);
      sync_folder(target.parent_path());
    }
  };
  try {
    return copier.merge(runs, place_logs);
  } catch (...) {
    std::error_code ignored;
    for (const fs::path& logs : placed) fs::remove_all(logs, ignored);
    throw;
  }
}

}  // namespace

std::vector<ImportedRun> read_run_archive(const StoreFolder& store, int descriptor) {
  TarReader tar(descriptor);
  const RunManifest manifest = read_manifest(tar);
  store.create();
  const TemporaryFolder scratch(store.scratch());
  const fs::path& unpacked = scratch.path();
  const ArtifactStore artifacts(BlobStore(store.blobs()), unpacked);

  const std::set<Digest> blobs = unpack(tar, manifest, artifacts.blobs(), unpacked);
  const RunContents contents =
      read_unpacked_catalog(unpacked / RunManifest::catalog_name, manifest.run);
  check_blobs(artifacts, contents, blobs);
  for (const Digest& code : contents.programs) {
    const fs::path program = unpacked / "programs" / code.hex();
    if (fs::exists(program)) store.snapshot(program);
  }
  const RunCopier::Arrivals arrivals = add_runs(store, contents.runs, unpacked);

  std::vector<ImportedRun> imported;
  const auto report = [&](const RunRecord& run) {
    const RunCopier::Arrival& arrival = arrivals.at(run.id);
    imported.push_back(
        {run.name(), fmt::format("{}/{}", run.flow, arrival.number), arrival.is_new});
  };
  Catalog theirs(unpacked / RunManifest::catalog_name);
  for (const RunRecord& run : contents.runs) {
    if (run.id != manifest.run && theirs.find_run(run.flow, run.number)) report(run);
  }
  report(*std::ranges::find(contents.runs, manifest.run, &RunRecord::id));
  return imported;
}

}  // namespace flowrun
