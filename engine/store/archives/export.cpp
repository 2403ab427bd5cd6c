#include <algorithm>

#include <fmt/format.h>

#include <flowrun/artifacts/references.hpp>
#include <flowrun/support/error.hpp>

#include "store/archives/manifest.hpp"
#include "store/archives/run_archive.hpp"
#include "store/archives/run_copier.hpp"
#include "store/archives/tar.hpp"
#include "store/store_users.hpp"

namespace flowrun {
namespace {

void add_artifacts_of(const TaskRecord& task, std::vector<Artifact>& all) {
  all.insert(all.end(), task.items.begin(), task.items.end());
  all.insert(all.end(), task.inputs.begin(), task.inputs.end());
  for (const NamedArtifact& named : task.artifacts) all.push_back(named.artifact);
  if (task.checkpoint) all.push_back(*task.checkpoint);
}

/// The logs and executables, by their names in the archive.
std::map<std::string, fs::path> files_to_export(const StoreFolder& store,
                                                const RunContents& contents) {
  std::map<std::string, fs::path> files;
  for (const RunRecord& run : contents.runs) {
    if (!fs::exists(store.logs(run.id))) continue;
    for (const fs::directory_entry& log : fs::directory_iterator(store.logs(run.id))) {
      std::string name = fmt::format("logs/{}/{}", run.id, log.path().filename().native());
      if (RunManifest::is_log_name(name)) files.emplace(std::move(name), log.path());
    }
  }
  for (const Digest& code : contents.programs) {
    if (fs::exists(store.program(code))) files["programs/" + code.hex()] = store.program(code);
  }
  return files;
}

}  // namespace

RunContents contents_of(Catalog& catalog, RunId id) {
  RunContents contents;
  for (std::set<RunId> unread{id}; !unread.empty();) {
    const RunId next = unread.extract(unread.begin()).value();
    const RunRecord& run = contents.runs.emplace_back(catalog.run(next));
    const auto need = [&](RunId other) {
      if (std::ranges::count(contents.runs, other, &RunRecord::id) == 0) unread.insert(other);
    };

    if (run.resumed_from >= run.id) throw Error(run.name() + " resumes a later run");
    if (run.resumed_from) need(*run.resumed_from);
    if (!catalog.find_run(run.flow, run.number)) continue;  // It is removed.
    contents.programs.insert(run.code);
    for (const auto& [name, value] : catalog.inputs_of(run.id).parameter_values())
      contents.artifacts.push_back(value);
    for (const Code& code : catalog.codes_of(run.id)) {
      for (const auto& [name, file] : code.kept) contents.artifacts.push_back(file);
    }
    for (const TaskRecord& task : catalog.tasks(run)) {
      need(task.origin.run);
      add_artifacts_of(task, contents.artifacts);
    }
  }
  std::ranges::sort(contents.runs, {}, &RunRecord::id);
  return contents;
}

void write_run_archive(const StoreFolder& store, RunId run, const ChunkHandler& out) {
  use_store(store);
  Catalog catalog(store.catalog());
  const RunContents contents = contents_of(catalog, run);
  for (const RunRecord& member : contents.runs) {
    if (member.status == Status::running)
      throw UsageError(member.name() + " is still running; wait for it to end, or cancel it");
  }

  const TemporaryFolder scratch(store.scratch());
  std::map<std::string, fs::path> files = files_to_export(store, contents);
  const fs::path& rows = files[RunManifest::catalog_name] = scratch.path() / "catalog.sqlite";
  RunCopier(store.catalog(), rows).copy_as_they_are(contents.runs);
  const ArtifactStore artifacts(BlobStore(store.blobs()), scratch.path());
  const std::set<Digest> blobs = blobs_of(artifacts, contents.artifacts);

  RunManifest manifest{.run = run};
  for (const auto& [name, file] : files) {
    const std::string& sum = manifest.files[name] = Digest::of_file(file).hex();
    if (name.starts_with("programs/") && !name.ends_with(sum))
      throw Error(fmt::format("the stored executable {} is damaged", file.native()));
  }
  for (const Digest& blob : blobs) manifest.files["blobs/" + blob.hex()] = blob.hex();

  TarWriter tar(out);
  tar.add_bytes(RunManifest::file_name, manifest.to_text());
  for (const auto& [name, file] : files) tar.add_file(name, file);
  for (const Digest& blob : blobs)
    tar.add_file("blobs/" + blob.hex(), artifacts.blobs().fetch(blob));
  tar.finish();
}

}  // namespace flowrun
