#pragma once

#include "runtime/observer.hpp"
#include "runtime/planner.hpp"
#include "runtime/recorder.hpp"

namespace flowrun {

/// A task that has to run, as the coordinator's loop gets it.
struct RunnableTask {
  TaskRecord record;
  NodeId step = no_id;
  /// The job of an earlier run that its first attempt takes over.
  std::shared_ptr<const AttemptRecord> adopted{};
  /// The code that the task begins with, if it runs a command on this machine.
  std::shared_ptr<const EditWatch::Before> code{};
  /// With `node_per_item`: how many tasks are each other's ranks.
  std::size_t peers = 0;
};

/// Runs a `Planner` on a thread of its own, since it may wait minutes for a blob, and records what
/// it decides. The loop hears of each decision only once the catalog has all that came before it,
/// so results are durable before a task that follows them starts.
class PlannerThread {
 public:
  /// How the coordinator's loop hears of decisions. The functions are called from the inbox.
  struct Listener {
    std::function<void(RunnableTask)> must_run;
    std::function<void(TaskId)> withdrawn;
    std::function<void(const std::string& reason)> failed;
    std::function<void(TaskId, const Temporaries::Result&)> used;
  };

  /// Begins to unfold the run.
  PlannerThread(const RunSpec& spec, const fs::path& catalog, const StoreFolder& store,
                Recorder& recorder, Inbox& inbox, RunObserver& observer, Listener listener);

  /// Takes a task's last status. `cause` is why it failed. Without `may_add_successor`, the loop
  /// need not hear of it unless something follows.
  void settle(const TaskRecord& task, const std::string& cause, bool may_add_successor);
  /// A trial no longer waits in a queue, so that the next can be added.
  void began(TaskId trial);
  /// Finds a trial's value, without holding up the planner. Unless the trial settles first,
  /// `chosen` is called from the inbox, with the answer and with all of the trial's values.
  void choose_value(TaskId trial, const AskValue& question,
                    std::function<void(Reply, std::vector<Suggestion>)> chosen);
  /// Has the thread do something that adds no task.
  void with_studies(std::function<void(Studies&)> work);
  void hurry() { thread_.hurry(); }

  /// Whether the listener has heard all that follows from what the planner was told.
  bool is_idle() const { return unanswered_ == 0; }
  /// Since when the planner has been working out tasks that may have to go before the queued ones.
  std::optional<std::chrono::steady_clock::time_point> adding_since() const;
  bool finished() const { return is_finished_; }

 private:
  /// Has the thread make a change, and unfold all that follows.
  void change(Work work, bool may_add_successor = true);
  void unfold();
  /// Has the loop run `news` after the next commit, which is then not delayed.
  void announce(Work news);
  void notice(const std::string& text);
  void handle(const Planner::Appeared& event);
  void handle(Planner::Decided& event);
  void handle(const Planner::Skipped& event) { record_as_settled(event.task); }
  void handle(const Planner::Withdrawn& event);
  void handle(const StudyProgress& study);
  void handle(const Dataflow::Remark& remark);
  void handle(const Dataflow::Used& used);
  void record_as_settled(const TaskRecord& task);
  std::shared_ptr<const EditWatch::Before> record_code(const Digest& fingerprint);

  const RunSpec* spec_;
  Recorder* recorder_;
  Inbox* inbox_;
  RunObserver* observer_;
  Listener listener_;

  std::atomic<std::size_t> unanswered_ = 0;

  // Only the loop uses these.
  std::size_t may_add_successors_ = 0;
  std::chrono::steady_clock::time_point adding_since_;
  bool is_finished_ = false;

  // Only the thread uses these.
  TemporaryFolder scratch_;
  ArtifactStore artifacts_;
  std::optional<Catalog> catalog_;
  std::optional<Planner> planner_;
  std::unordered_map<Digest, std::shared_ptr<const EditWatch::Before>> recorded_code_;
  /// Tasks that have appeared. Most are decided at once, and so are written only once.
  std::vector<TaskId> unrecorded_;
  bool has_news_ = false;
  bool is_broken_ = false;

  /// Where samplers think. It answers through the inbox.
  Helper samplers_;
  Helper thread_;
};

}  // namespace flowrun
