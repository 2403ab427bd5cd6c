#pragma once

#include "model/records.hpp"
#include "store/database.hpp"

namespace flowrun {

/// Copies runs from one catalog to another. It takes every table that has a column `run`, with all
/// of its columns, so it needs no change when the schema grows.
class RunCopier {
 public:
  /// Both catalogs must be of the newest version. The target is created if need be.
  RunCopier(const fs::path& source, const fs::path& target);

  /// Copies the runs with their ids and numbers, into an empty target.
  void copy_as_they_are(const std::vector<RunRecord>& runs);

  struct Arrival {
    RunId id = 0;
    std::int64_t number = 0;
    bool is_new = false;
  };
  using Arrivals = std::map<RunId, Arrival>;

  /// Adds those of the runs that the target lacks, in one transaction, and says where each one is.
  /// None counts as running. If `before_commit` throws, none is added.
  Arrivals merge(const std::vector<RunRecord>& runs,
                 const std::function<void(const Arrivals&)>& before_commit);

 private:
  Arrival admit(const RunRecord& run, RunId free_id);
  void note(RunId source_id, const Arrival& arrival);
  void copy_noted_runs();

  Database target_;
};

}  // namespace flowrun
