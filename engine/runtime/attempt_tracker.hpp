#pragma once

#include <array>
#include <unordered_map>

#include "runtime/coordinator.hpp"
#include "runtime/planner_thread.hpp"
#include "runtime/ranks.hpp"
#include "runtime/releases.hpp"
#include "runtime/run_spec.hpp"
#include "store/logs.hpp"

namespace flowrun {

/// A task that has to run, and has not settled.
struct OpenTask : RunnableTask {
  struct Attempt {
    AttemptRecord record;
    /// Only the thread that writes files uses what this points to.
    std::shared_ptr<AttemptLog> log;
    /// Indexed by `Stream`.
    std::array<Redactor, 2> redactors;
    /// For the standard output of `exec`, which may be an archive: only its own secrets are hidden.
    std::optional<Redactor> pipe_redactor{};
    bool has_printed = false;
    /// Null unless the step asks for nodes.
    std::shared_ptr<Ranks> ranks{};
  };

  /// The latest attempt. Most tasks of a wide foreach have none yet.
  std::unique_ptr<Attempt> attempt{};
  /// Whether the task has ever run, rather than only waited in a queue.
  bool has_begun = false;
  bool pruned = false;

  TaskId id() const { return record.location.task; }
};

using OpenTasks = std::unordered_map<TaskId, OpenTask>;

/// Starts attempts on their executors, records what the executors report, and answers workers. A
/// thread of its own writes their logs, and looks at their commands' files.
class AttemptTracker {
 public:
  /// Is called once all of an attempt is in its task's record. `edited` names a file of its code
  /// that was edited while it ran.
  using OnEnd = std::function<void(OpenTask& task, const std::optional<std::string>& edited)>;

  AttemptTracker(const RunSpec& spec, RunContext context, OpenTasks& tasks, PlannerThread& planner,
                 Recorder& recorder, Releases& releases, Inbox& inbox, OnEnd on_end);

  /// `lease` is a descriptor to keep open while the attempt's processes live, or -1.
  void start(OpenTask& task, const Grant& grant, int lease);
  void stop(const OpenTask& task);
  /// The task will not start. With `node_per_item`, that ends the tasks which wait for it.
  void give_up(const OpenTask& task);
  /// Handles the executors' events, and waits at most `limit` for an event or for the inbox.
  void wait(std::chrono::milliseconds limit);

 private:
  const Plan::Node& step_of(const OpenTask& task) const { return spec_->plan.nodes[task.step]; }
  Executor& executor_of(const OpenTask& task) const {
    return *context_.executors.at(step_of(task).options.executor);
  }

  /// Describes one rank of the task's attempt, or all of an ordinary attempt.
  Executor::Attempt prepare(const OpenTask& task, const Grant& grant, int lease) const;
  void start_ranks(OpenTask& task, const Grant& grant, int lease);
  void start_among_peers(OpenTask& task, Grant grant, int lease);

  void handle(const Executor::Event& event);
  static void handle(const OpenTask& /*task*/, const Executor::Ready& /*only for ranks*/) {}
  void handle(OpenTask& task, const Executor::Placed& event);
  void handle(const OpenTask& task, const Executor::Waits& event) const {
    context_.observer->waiting(task.record, event.reason);
  }
  void handle(OpenTask& task, const Executor::Began& event);
  void handle(OpenTask& task, const Executor::Printed& event) {
    print(task, event.stream, event.bytes, false);
  }
  void handle(OpenTask& task, const Executor::Sent& event);
  void handle(OpenTask& task, const Executor::Ended& event);

  void note_begun(OpenTask& task);
  void print(OpenTask& task, Stream stream, std::string_view bytes, bool is_end);
  void write_log(const OpenTask& task, std::function<void(AttemptLog&)> write);
  void ask_study(const OpenTask& task, const Message& question);
  /// Does nothing if that attempt is over.
  void reply(TaskId id, int attempt, const Reply& reply);
  void conclude(OpenTask& task, const Executor::Ended& event,
                const std::optional<EditWatch::After>& code);

  const RunSpec* spec_;
  RunContext context_;
  OpenTasks* tasks_;
  PlannerThread* planner_;
  Recorder* recorder_;
  Releases* releases_;
  Inbox* inbox_;
  OnEnd on_end_;
  TemporaryFolder scratch_;
  /// How many of the jobs' placements and ends are not in the catalog yet.
  std::size_t unstored_ = 0;
  std::atomic<std::size_t> unlogged_bytes_ = 0;
  /// With `node_per_item`: the ranks that wait for more of their tasks, by what their names share.
  std::map<std::string, std::shared_ptr<Ranks>> gathering_;
  EditWatch edits_;
  Helper files_;
};

}  // namespace flowrun
