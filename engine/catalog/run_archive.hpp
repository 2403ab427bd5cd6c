#pragma once

#include "catalog/store_folder.hpp"

// A run, with all that inspecting and resuming it takes, as one stream. docs/storage.md gives the
// format.

namespace flowrun {

/// Throws `UsageError` if it, or a run that it builds on, is still running.
void write_run_archive(const StoreFolder& store, RunId run, const ChunkHandler& out);

struct ImportedRun {
  /// FLOW/NUMBER in the store that it came from, and in this one.
  std::string name_there{};
  std::string name_here{};
  /// False if this store had it already.
  bool is_new = false;
};

/// Adds all of the archive's runs to the store, or none. The exported run is the last of them.
/// Throws `UsageError` if the archive is at fault.
std::vector<ImportedRun> read_run_archive(const StoreFolder& store, int descriptor);

}  // namespace flowrun
