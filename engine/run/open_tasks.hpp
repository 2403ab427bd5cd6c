#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "run/attempt_log.hpp"
#include "run/notices.hpp"
#include "run/recorder.hpp"
#include "run/reuse.hpp"

namespace flowrun {

/// A task that has not settled.
struct OpenTask {
  /// What only a task that has been admitted needs. Most of a wide foreach has not.
  struct Activity {
    /// The job of an earlier run that its first attempt takes over.
    std::optional<AttemptRecord> adopted;
    std::optional<AttemptRecord> attempt;
    std::optional<AttemptLog> log;
    /// By `Stream`.
    std::array<Redactor, 2> redactors;
    /// For the standard output of `exec`, which may be an archive: only its own secrets are hidden.
    std::optional<Redactor> pipe_redactor;
  };

  TaskRecord record;
  NodeId step = no_id;
  Ancestry ancestry{};
  bool pruned = false;
  std::unique_ptr<Activity> activity{};

  TaskId id() const { return record.location.task; }
  Activity& active() {
    if (!activity) activity = std::make_unique<Activity>();
    return *activity;
  }
};

/// Keeps each task's record from when the dataflow announces it until it has the task's answer.
class OpenTasks {
 public:
  OpenTasks(const Job& job, Catalog& catalog, ArtifactStore& store, Dataflow& dataflow,
            Studies& studies, Recorder& recorder, RunObserver& observer, Notices& notices);

  void open(Dataflow::Appeared& event);
  /// Gives the task its inputs and key, and tells whether it has to run. If an earlier result
  /// stands in for it, it is closed.
  bool make_ready(Dataflow::Ready& event);
  /// Call when an attempt has ended. Gives the name of a file of its code that was edited while
  /// it ran, if there is one.
  std::optional<std::string> check_code(TaskId id);
  /// Records how it ended, and answers the dataflow unless that stops the run.
  void close(TaskId id, Status status);

  OpenTask& at(TaskId id) { return tasks_.at(id); }

 private:
  void record_code(const Digest& fingerprint);

  const Job* job_;
  Catalog* catalog_;
  Dataflow* dataflow_;
  Studies* studies_;
  Recorder* recorder_;
  RunObserver* observer_;
  Notices* notices_;
  RunCode code_;
  Reuse reuse_;
  std::unordered_set<Digest> recorded_code_;
  std::unordered_map<TaskId, OpenTask> tasks_;
};

}  // namespace flowrun
