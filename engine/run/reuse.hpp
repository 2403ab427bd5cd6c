#pragma once

#include <unordered_map>

#include "catalog/catalog.hpp"
#include "run/job.hpp"
#include "run/loss_check.hpp"
#include "scheduler/task_keys.hpp"

namespace flowrun {

/// Decides, for each task that becomes ready, whether an earlier result stands in for it. It looks
/// in the run that is resumed, in the runs that that one resumed, and in the cache.
class Reuse {
 public:
  struct Decision {
    Digest key{};
    /// The earlier task to take results from, if there is one.
    std::optional<TaskRecord> result{};
    /// Otherwise: an unfinished earlier task whose checkpoint and suggestions this one takes over.
    std::optional<TaskRecord> unfinished{};
    /// And its last attempt, if that is a job to be adopted.
    std::optional<AttemptRecord> job{};
    /// Why it runs, if an earlier result exists or is never looked for.
    std::string_view objection{};
    /// What is wrong with an earlier result or checkpoint that can no longer be read.
    std::optional<std::string> loss{};
    /// For the user, if this is the first task with a blob that could not be checked.
    std::optional<std::string> warning{};
    /// For `Dataflow`, once the task is answered.
    Ancestry ancestry{};

    const TaskRecord* earlier() const {
      if (result) return &*result;
      return unfinished ? &*unfinished : nullptr;
    }
  };

  Reuse(const Job& job, Catalog& catalog, const ArtifactStore& store);

  /// Call once for each task.
  Decision decide(const Dataflow::Ready& task);

 private:
  void remember(const RunRecord& run);
  std::optional<TaskRecord> find_result(const Plan::Node& step, const Digest& key);
  void drop_lost_result(Decision& decision);

  const Job* job_;
  Catalog* catalog_;
  TaskKeys keys_;
  LossCheck losses_;
  std::unordered_map<Digest, TaskRecord> results_;
  std::unordered_map<Digest, TaskRecord> unfinished_;
  /// Steps that an earlier `--from` forced: all that is older than that run is void for them.
  std::set<std::string> voided_;
};

/// Makes `task` stand for the earlier one, with its artifacts under today's names.
void take_over(const Plan& plan, const Plan::Node& step, const TaskRecord& earlier,
               TaskRecord& task);

/// The results of a step, from the artifacts of one of its tasks.
std::vector<Artifact> outputs_of(const Plan::Node& step, const TaskRecord& task);

}  // namespace flowrun
