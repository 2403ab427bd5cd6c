#pragma once

#include "store/upkeep/census.hpp"

// Removing a run only hides it. `collect_garbage` frees what it held.

namespace flowrun::upkeep {

/// Removes all of them, or throws `UsageError` and removes none. A running run is always refused;
/// a tagged one, and one whose jobs may still be adopted, unless `force` is set.
void remove_runs(const StoreFolder& store, const std::vector<RunRecord>& runs, bool force);

/// Which runs have expired: those that neither limit keeps. With no limit, none has.
struct Retention {
  /// Empty for all flows.
  std::string flow{};
  /// In seconds since a run ended.
  std::optional<double> older_than{};
  /// Of each flow.
  std::optional<std::int64_t> keep_last{};
  bool expires_tagged = false;
};

struct Expiry {
  /// Oldest first.
  std::vector<RunId> expired{};
  /// Sentences on those that stay although the limits do not keep them.
  std::vector<std::string> exceptions{};
};

Expiry find_expired(const Census& census, const Retention& retention);

/// For use within the transaction in which the census was taken.
void mark_removed(Database& database, RunId run);

}  // namespace flowrun::upkeep
