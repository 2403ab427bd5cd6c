#pragma once

#include <deque>

#include <flowrun/artifacts/store.hpp>

#include "runtime/reuse.hpp"
#include "runtime/run_spec.hpp"
#include "runtime/studies.hpp"
#include "store/catalog.hpp"

namespace flowrun {

/// Unfolds a run into tasks, and decides which of them have to run. It reads blobs and the catalog,
/// and writes to neither but to split lists and gather them. A run and its forecast both use it.
class Planner {
 public:
  /// A task exists. It is `waiting` until it is decided or skipped.
  struct Appeared {
    TaskId task;
    NodeId step;
  };
  /// A task has its inputs and key. Call `settle` for it, unless an earlier result stands in.
  struct Decided {
    TaskRecord task;
    NodeId step;
    Reuse::Decision decision{};
  };
  struct Skipped {
    TaskRecord task;
  };
  /// A trial's study is out of time. Unless the trial has begun, settle it as skipped.
  struct Withdrawn {
    TaskId task;
  };
  using Event = std::variant<Appeared, Decided, Skipped, Withdrawn, StudyProgress, Dataflow::Remark,
                             Dataflow::Used>;

  /// The arguments must outlive the planner.
  Planner(const RunSpec& spec, Catalog& catalog, ArtifactStore& store);

  /// Gives nothing if a task must be settled first. After a throw, the run can unfold no further.
  std::optional<Event> next();
  /// Takes a task's last status, and completes the record of a trial. `cause` is why it failed.
  void settle(TaskRecord& task, const std::string& cause = "");
  /// Null unless the task waits for its inputs.
  const TaskRecord* waiting(TaskId task) const;
  bool finished() const { return dataflow_.finished(); }

  Dataflow& dataflow() { return dataflow_; }
  Studies& studies() { return studies_; }
  RunCode& code() { return code_; }

 private:
  struct Open {
    NodeId step = no_id;
    Ancestry ancestry{};
    /// Kept until the task has its inputs.
    std::unique_ptr<TaskRecord> record{};
  };

  void handle(Dataflow::Appeared& event);
  void handle(Dataflow::Ready& event);
  void handle(const Dataflow::Skipped& event);
  void handle(const Dataflow::StudyReady& event);
  void handle(const Dataflow::Remark& remark) { events_.emplace_back(remark); }
  void handle(const Dataflow::Used& used) { events_.emplace_back(used); }

  const RunSpec* spec_;
  ArtifactStore* store_;
  Plan nothing_;
  Dataflow dataflow_;
  Studies studies_;
  RunCode code_;
  Reuse reuse_;
  std::unordered_map<TaskId, Open> open_;
  std::deque<Event> events_;
};

struct Forecast {
  enum class Action : std::uint8_t {
    reuse,
    run,
    /// The task follows one that runs, and is reused only if that task's results stay the same.
    undecided,
    skip,
  };

  /// A task's name, or a step's if it is in a block that cannot be unfolded yet.
  std::string task;
  Action action = Action::undecided;
  std::string reason;
  /// What a cloud would be sent, for the first task of a step that may run there.
  std::optional<Document> submits{};
  /// What the command of `exec` or `sweep` would get, for its first task.
  std::optional<Document> sends{};
};

/// What the run would do with each task, and why. It runs nothing and records nothing.
std::vector<Forecast> forecast_tasks(RunSpec spec, Catalog& catalog, ArtifactStore& store);

/// Fills in the spec's `not_made_again`, with the tasks whose temporary results no task will need.
void find_dispensable_temporaries(RunSpec& spec, Catalog& catalog, ArtifactStore& store);

}  // namespace flowrun
