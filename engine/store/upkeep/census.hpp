#pragma once

#include <flowrun/artifacts/store.hpp>

#include "store/catalog.hpp"
#include "store/store_users.hpp"

namespace flowrun::upkeep {

/// Which runs a store has, and what is at work in it.
struct Census {
  /// Takes the users first, so that what a process did before it left is in the catalog.
  static Census take(const StoreFolder& store, Catalog& catalog, Database& database);

  StoreUsers users{};
  /// Whether a user has no run yet, or is no coordinator, so that its needs are unknown.
  bool has_unknown_user = false;

  /// Includes the removed runs that still have rows.
  std::map<RunId, RunRecord> runs{};
  /// The highest run id that has been given out.
  RunId last_id = 0;
  /// The removed runs, each with what `last_id` was when it was removed.
  std::map<RunId, RunId> removed{};
  /// Includes the runs whose heartbeat has stopped while their process lives.
  std::set<RunId> running{};

  /// The runs that have ended, but left jobs that `resume` would adopt.
  std::set<RunId> adoptable{};
  /// The hosts of the adoptable jobs, and of all jobs of running runs.
  std::set<std::string> busy_hosts{};
  /// The ids of all jobs that the catalog knows.
  std::set<std::string> jobs{};
  /// Those of them that are adoptable, or belong to running runs.
  std::set<std::string> open_jobs{};
  /// Each executor and host that has been given a job.
  std::set<std::pair<std::string, std::string>> hosts{};

  /// The runs that this one resumes, directly or not, newest first.
  std::vector<RunId> ancestors_of(RunId run) const;
};

/// Keeps other `rm` and `gc` commands waiting, until the descriptor is closed.
[[nodiscard]] Descriptor lock_for_upkeep(const StoreFolder& store);

// Removing a run only hides it. `collect_garbage` frees what it held.

/// Removes all of the runs, or throws `UsageError` and removes none. A running run is always
/// refused; so is a tagged one, or one whose jobs may still be adopted, unless `force` is set.
void remove_runs(const StoreFolder& store, const std::vector<RunRecord>& runs, bool force);

/// Which runs have expired: those that neither limit keeps. With no limit, none has.
struct Retention {
  /// Empty for all flows.
  std::string flow{};
  /// In seconds since a run ended.
  std::optional<double> older_than{};
  /// How many of each flow's newest runs to keep.
  std::optional<std::int64_t> keep_last{};
  bool expires_tagged = false;
};

struct Expiry {
  /// Oldest first.
  std::vector<RunId> expired{};
  /// Sentences on the runs that stay although the limits do not keep them.
  std::vector<std::string> exceptions{};
};

Expiry find_expired(const Census& census, const Retention& retention);

/// For use within the transaction in which the census was taken.
void mark_removed(Database& database, RunId run);

}  // namespace flowrun::upkeep
