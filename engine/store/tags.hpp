#pragma once

#include "model/records.hpp"
#include "store/database.hpp"

// Runs' tags, and the history of their changes. Make each change within a transaction.

namespace flowrun {

struct TagChange {
  double time = 0;
  std::string user;
  std::string host;
  /// "added", "removed" or "moved".
  std::string action;
  std::string tag;
  /// The run's address.
  std::string run;
  /// For a move: the addresses of the runs that lost the tag.
  std::vector<std::string> taken_from;
};

std::vector<std::string> tags_of(Database& database, RunId run);
/// A tag that has ever been moved within the flow is moved again.
void add_tag(Database& database, RunId run, const std::string& tag);
void remove_tag(Database& database, RunId run, const std::string& tag);
/// Leaves the run as the only one of its flow with the tag.
void move_tag(Database& database, RunId run, const std::string& tag);

/// Newest first. An empty `flow` is all flows.
std::vector<TagChange> tag_changes(Database& database, const std::string& flow);

}  // namespace flowrun
