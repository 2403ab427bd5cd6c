#pragma once

#include <unordered_map>

#include "core/task_keys.hpp"
#include "runtime/files_read.hpp"
#include "runtime/run_code.hpp"
#include "store/loss_check.hpp"

namespace flowrun {

/// Decides, for each task that becomes ready, whether an earlier result stands in for it. It looks
/// in the run that is resumed, in the runs that that one resumed, and in the cache.
class Reuse {
 public:
  struct Decision {
    Digest key{};
    Digest fingerprint{};
    /// The earlier task to take results from, if there is one.
    std::optional<TaskRecord> result{};
    /// The positions of those of its results that were temporary, and have been dropped.
    std::set<std::size_t> dropped{};
    /// Otherwise: an unfinished earlier task whose checkpoint and suggestions this one takes over.
    std::optional<TaskRecord> unfinished{};
    /// That task's last attempt, if it is a job to be adopted.
    std::optional<AttemptRecord> job{};
    /// Why the task runs, if an earlier result exists or is never looked for.
    std::string objection{};
    /// The run that has a checkpoint of this task from other code, which is passed over.
    std::optional<RunId> checkpoint_left_in{};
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

  Reuse(const RunSpec& spec, Catalog& catalog, ArtifactStore& store, RunCode& code);

  /// Call once for each task.
  Decision decide(const Dataflow::Ready& task, const std::string& name);

 private:
  /// What earlier runs have of one task under one version of its code.
  struct Past {
    std::optional<TaskRecord> result{};
    std::optional<TaskRecord> unfinished{};

    const TaskRecord& task() const { return result ? *result : *unfinished; }
  };

  /// Whether an earlier task with the same key did the same work, its code aside.
  using Fits = std::function<bool(const TaskRecord&)>;

  bool is_final(const TaskRecord& task) const;
  bool is_void(const Plan::Node& step, const TaskRecord& task) const;
  std::vector<Past> pasts_with(const Digest& key, const Plan::Node& step, const Digest& fingerprint,
                               const Fits& fits);
  std::vector<Past> pasts_of(const Plan::Node& step, const TaskKeys::Keys& keys,
                             const Digest& fingerprint, const Fits& fits);
  bool holds_work(const Past& past);
  std::optional<AttemptRecord> running_job_of(const TaskRecord& task);
  std::optional<std::string> change_since(const TaskRecord& earlier, const Digest& fingerprint);
  std::optional<std::string> objection_to(const TaskRecord& earlier, const Digest& fingerprint);
  Past* choose(const Plan::Node& step, std::vector<Past>& pasts, Decision& decision);
  std::set<std::size_t> dropped_results_of(NodeId step, const TaskRecord& earlier) const;
  void take_result(const Dataflow::Ready& task, const TaskRecord& earlier, Decision& decision);
  void take_unfinished(const Dataflow::Ready& task, const TaskRecord& earlier, Decision& decision);
  /// Gives the task the key of the earlier one, and marks it if that is from older code.
  void take_identity(Decision& decision);

  const RunSpec* spec_;
  Catalog* catalog_;
  const ArtifactStore* store_;
  RunCode* code_;
  FilesRead files_;
  TaskKeys keys_;
  LossCheck losses_;
  /// The runs that this one resumes, directly or not, unless they were removed.
  std::optional<RunId> newest_;
  std::vector<RunId> older_;
  std::set<RunId> succeeded_;
  /// Keyed by task key: all tasks of the newest run, and the unfinished tasks of older runs. Older
  /// results are looked up only if the newest run has none, so a long chain of resumes stays cheap.
  std::unordered_map<Digest, std::vector<TaskRecord>> known_;
  /// The newest run that forced each step with `--from`. The step's results before it are void.
  std::map<std::string, RunId> forced_in_;
  /// The studies that hold trials of older code, by which their later trials are guided.
  std::set<StudyId> mixed_studies_;
};

/// Makes `task` stand for the earlier one, with its artifacts under today's names.
void take_over(const Plan& plan, const Plan::Node& step, const TaskRecord& earlier,
               TaskRecord& task);

/// The results of a step, from the artifacts of one of its tasks.
std::vector<Artifact> outputs_of(const Plan::Node& step, const TaskRecord& task);

}  // namespace flowrun
