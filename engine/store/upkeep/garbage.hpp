#pragma once

#include <unordered_set>

#include "store/upkeep/census.hpp"

namespace flowrun::upkeep {

struct Amount {
  std::size_t count = 0;
  std::uint64_t bytes = 0;

  void add(std::uint64_t size) {
    ++count;
    bytes += size;
  }
};

/// What `gc` did, or would do.
struct Collection {
  std::vector<std::string> removed_runs{};
  Amount blobs{};
  Amount programs{};
  Amount logs{};
  /// Scratch, the keys of machines, the objects of cloud jobs, and what was on hosts.
  Amount leftovers{};
  /// Sentences on what was left on purpose.
  std::vector<std::string> notes{};
  /// What could not be done.
  std::vector<std::string> problems{};

  std::uint64_t bytes() const {
    return blobs.bytes + programs.bytes + logs.bytes + leftovers.bytes;
  }
};

struct Cleanup;

/// Removes the expired runs, and frees all that no run needs. It is safe beside running flows, and
/// may be killed at any point. `tidy_hosts` is the last stage.
Collection collect_garbage(const StoreFolder& store, const Retention& retention, bool dry_run,
                           const std::function<void(Cleanup&)>& tidy_hosts);

/// What the stages of a collection share.
struct Cleanup {
  const StoreFolder* store = nullptr;
  bool dry_run = false;
  Census census{};
  /// A file from this time on may be a live process's.
  fs::file_time_type cutoff{};
  /// The digests of the blobs and programs that stay, in hexadecimal.
  std::unordered_set<std::string> needed{};
  /// The runs that keep all that they have.
  std::set<RunId> whole{};
  /// The tasks of other runs whose attempts, metrics and logs stay, since they were reused.
  std::map<RunId, std::set<TaskId>> lent{};
  /// Who may have jobs that use a bucket, if anyone.
  std::string bucket_user{};
  Collection result{};
};

/// Removes a file or a folder unless this is a dry run, and counts it in `amount`.
void discard(Cleanup& cleanup, const fs::path& path, Amount& amount);
/// Deletes the rows of the runs that are not whole, but for those that others refer to.
void prune_catalog(Cleanup& cleanup, Database& database);
void remove_unneeded_logs(Cleanup& cleanup);
/// Removes the scratch, machines' keys and old claims that are no longer needed.
void remove_leftover_files(Cleanup& cleanup);
/// Removes the blobs and programs that no run needs.
void remove_unneeded_blobs(Cleanup& cleanup);

}  // namespace flowrun::upkeep
