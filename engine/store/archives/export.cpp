#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "store/archives/run_archive.hpp"
#include "store/archives/run_copier.hpp"
#include "store/archives/tar.hpp"
#include "store/store_users.hpp"

namespace flowrun {
namespace {

bool is_made_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

/// No name that is accepted here can lead out of the folder that the archive is unpacked in.
bool is_exported_name(const std::string& name, const std::string& sum) {
  if (sum.size() != 2 * Digest::size || !is_made_of(sum, "0123456789abcdef")) return false;
  return name == RunManifest::catalog_name || name == "blobs/" + sum || name == "programs/" + sum ||
         RunManifest::is_log_name(name);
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

bool RunManifest::is_log_name(std::string_view name) {
  const std::vector<std::string> parts = split(name, '/');
  return parts.size() == 3 && parts[0] == "logs" && is_made_of(parts[1], "0123456789") &&
         !parts[2].starts_with('.') &&
         is_made_of(parts[2], "0123456789abcdefghijklmnopqrstuvwxyz._-");
}

std::string RunManifest::to_text() const {
  return nlohmann::ordered_json{{"format", format}, {"run", run}, {"files", nlohmann::json(files)}}
             .dump(2) +
         "\n";
}

RunManifest RunManifest::parse(std::string_view text) try {
  const Document json = parse_json(text);
  if (const Document& found = json.at("format"); found != format) {
    throw UsageError(
        fmt::format("it is of format {}, and this flowrun knows {}; upgrade flowrun to import it",
                    one_line(found.dump(), 20), format));
  }
  if (!json.at("run").is_number_integer()) throw UsageError("it names no run");
  RunManifest manifest{.run = json.at("run"), .files = json.at("files")};
  for (const auto& [name, sum] : manifest.files) {
    if (!is_exported_name(name, sum))
      throw UsageError(fmt::format("'{}' is no file of an exported run", one_line(name, 200)));
  }
  if (!manifest.files.contains(catalog_name)) throw UsageError("it lists no catalog");
  return manifest;
} catch (const nlohmann::json::exception& error) {
  throw UsageError(fmt::format("its {} is damaged: {}", file_name, error.what()));
}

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
    if (!catalog.find_run(run.flow, run.number)) continue;  // The run has been removed.
    RunNeeds needs = RunNeeds::of(catalog, run);
    contents.programs.merge(needs.programs);
    for (const TaskLocation origin : needs.origins) need(origin.run);
    std::ranges::move(needs.artifacts, std::back_inserter(contents.artifacts));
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

  const TemporaryFolder scratch;
  std::map<std::string, fs::path> files = files_to_export(store, contents);
  const fs::path& rows = files[RunManifest::catalog_name] = scratch.path() / "catalog.sqlite";
  // A file that cannot be written can be neither attached nor brought up to date.
  const fs::path source = catalog.is_read_only() ? scratch.path() / "source" : store.catalog();
  if (catalog.is_read_only()) catalog.copy_to(source);
  RunCopier(source, rows).copy_as_they_are(contents.runs);
  const ArtifactStore artifacts(BlobStore(store.blobs()), scratch.path());
  std::set<Digest> blobs;
  for (const RunNeeds::Need& need : contents.artifacts) blobs.merge(need.blobs(artifacts, true));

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
