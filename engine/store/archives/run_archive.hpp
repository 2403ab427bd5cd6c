#pragma once

#include <map>
#include <string>

#include "model/records.hpp"
#include "store/catalog.hpp"
#include "store/run_needs.hpp"
#include "store/store_folder.hpp"

// A run, with all that inspecting and resuming it takes, as one stream. docs/stored-format.md gives
// the format.

namespace flowrun {

/// The first file of a run's archive.
struct RunManifest {
  static constexpr const char* file_name = "flowrun-export.json";
  static constexpr const char* catalog_name = "catalog.sqlite";
  static constexpr int format = 1;

  /// The exported run's id in the archive's catalog.
  RunId run = 0;
  /// Every other file's name, with its SHA-256 in hexadecimal.
  std::map<std::string, std::string> files{};

  /// Whether `name` is "logs/RUN/FILE", with a plain name for the file.
  static bool is_log_name(std::string_view name);

  std::string to_text() const;
  /// Throws `UsageError`, also for a later format, and for a name that no export has.
  static RunManifest parse(std::string_view text);
};

/// What inspecting and resuming a run takes.
struct RunContents {
  /// Oldest first: the runs that the run resumes, those that reused tasks came from, and the run.
  std::vector<RunRecord> runs{};
  /// The parameters, inputs, results and checkpoints of all these runs.
  std::vector<RunNeeds::Need> artifacts{};
  std::set<Digest> programs{};
};

/// Throws if the catalog lacks something that the run refers to.
RunContents contents_of(Catalog& catalog, RunId id);

/// Throws `UsageError` if the run, or a run that it builds on, is still running.
void write_run_archive(const StoreFolder& store, RunId run, const ChunkHandler& out);

struct ImportedRun {
  /// The run's FLOW/NUMBER in the store that it came from, and in this store.
  std::string name_there{};
  std::string name_here{};
  /// False if this store had the run already.
  bool is_new = false;
};

/// Adds all of the archive's runs to the store, or none. The exported run is the last of them.
/// Throws `UsageError` if the archive is at fault.
std::vector<ImportedRun> read_run_archive(const StoreFolder& store, int descriptor);

}  // namespace flowrun
