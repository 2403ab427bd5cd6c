#pragma once

#include <map>
#include <set>

#include "core/dataflow.hpp"
#include "core/tuning/study.hpp"
#include "protocol/frames.hpp"
#include "store/catalog.hpp"

namespace flowrun {

struct StudyProgress {
  /// The name of the study's trials, without their numbers.
  std::string name{};
  std::size_t limit = 0;
  std::size_t finished = 0;
  std::size_t pruned = 0;
  std::size_t failed = 0;
  /// How many of the finished trials break a constraint.
  std::size_t infeasible = 0;
  /// How many trials the Pareto front has, if there are several objectives.
  std::optional<std::size_t> front{};
  /// How many of the ended trials are from an earlier run.
  std::size_t reused = 0;
  bool is_over = false;

  struct Best {
    std::size_t number;
    double score;
    Point parameters;
  };
  /// With one objective only.
  std::optional<Best> best{};

  std::size_t ended() const { return finished + pruned + failed; }
};

/// Ties a run's studies to its tasks: it adds each study's trials to the dataflow, keeps their
/// records, and closes the study.
///
/// A new trial always waits to start, so the scheduler alone decides how many run at once. Where
/// there is a queue, as many wait as may run, so that their times in it do not add up. A
/// trial gets its values only when it runs. The trials of an earlier run are all added first, so
/// that the sampler knows them.
class Studies {
 public:
  Studies(const Plan& plan, Dataflow& dataflow, ArtifactStore& store, Catalog& catalog)
      : plan_(&plan), dataflow_(&dataflow), store_(&store), catalog_(&catalog) {}

  /// `places` is how many of its trials may be queued or running, or 0 if there is no queue.
  void begin(const Dataflow::StudyReady& event, std::size_t places);
  /// Adds trials and closes studies, and tells whether it did either. Call it with the dataflow
  /// drained. `withdraw` is given each trial that waits to start once its study is ending.
  bool advance(const std::function<void(TaskId)>& withdraw);

  /// Whether a trial's earlier result no longer stands: it was pruned under other constraints, and
  /// so perhaps for rivals that no longer count.
  bool is_outdated(StudyId study, const TaskRecord& earlier) const;
  /// Gives the task its `trial`. `earlier` is the same trial in a run that is resumed.
  void enrol(const Dataflow::Ready& ready, TaskRecord& task, const TaskRecord* earlier);
  /// Enrols a stored trial that reruns outside its study, with its old values and no pruning.
  void enrol_alone(const TaskRecord& task);
  /// The trial was given to its executor.
  void started(TaskId task);
  /// The trial no longer waits in its executor's queue.
  void began(TaskId task);
  /// The two halves of an answer, as in `Study`. The trial may settle between them.
  Study::Choosing consider(TaskId task, const AskValue& question);
  Reply decide(TaskId task, const AskValue& question, const std::vector<Scalar>& candidates);
  bool is_unsettled(TaskId task) const { return trials_.contains(task); }
  const std::vector<Suggestion>& suggestions_of(TaskId task) const;
  void record(TaskId task, const Metric& metric);
  bool should_prune(TaskId task);
  /// Completes the task's `trial`, and gives its study's progress. `cause` is why it failed.
  const StudyProgress& settled(TaskRecord& task, const std::string& cause);

 private:
  struct Open {
    Study study;
    StudyProgress progress;
    std::size_t places = 0;
    std::size_t unsettled = 0;
    /// The new trials that have not started.
    std::set<TaskId> waiting{};
    /// The time that the study had taken when a trial last ended, over all runs.
    double seconds = 0;
    /// The wall-clock time at which `seconds` would have been zero.
    std::optional<double> origin{};
    /// Why the study cannot judge its trials, if it cannot.
    std::string mistake{};
    /// Whether no more trials start, for lack of time or for a mistake.
    bool is_ending = false;
    bool is_resumed = false;
    /// How many trials have failed because their command printed no number of some name.
    std::size_t unprinted = 0;
  };
  struct Place {
    Open* open;
    std::size_t number;
  };

  void close(StudyId id);
  static void note_failure(Open& open, const TaskRecord& trial, const std::string& cause);
  Verdict judge(Open& open, const TaskRecord& trial);

  const Plan* plan_;
  Dataflow* dataflow_;
  ArtifactStore* store_;
  Catalog* catalog_;
  std::map<StudyId, Open> studies_;
  std::optional<Open> alone_;
  std::map<TaskId, Place> trials_;
};

}  // namespace flowrun
