#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <variant>
#include <vector>

#include <flowrun/artifacts/artifact.hpp>
#include <flowrun/artifacts/document.hpp>

#include "model/plan.hpp"
#include "model/status.hpp"
#include "model/temporaries.hpp"

namespace flowrun {

/// What is known of all the tasks that came before a value or a task.
struct Ancestry {
  /// The newest run in which one of those tasks ran, by its id in the catalog.
  std::int64_t newest_run = 0;
  /// Whether `resume --from` named one of those tasks.
  bool forced = false;
  /// Whether `resume --reuse` kept the work of one of those tasks from older code.
  bool older_code = false;

  void absorb(const Ancestry& other) {
    newest_run = std::max(newest_run, other.newest_run);
    forced |= other.forced;
    older_code |= other.older_code;
  }
};

struct Frame;

/// A node in a frame. The position after the last node stands for the frame's own end.
struct NodeInFrame {
  Frame* frame = nullptr;
  std::size_t position = 0;
};

/// One pass through a scope of the plan: the flow itself, an item of a foreach, a round of a loop,
/// a trial, the arm of a switch that was taken, or the body of a `catching`.
struct Frame {
  struct Slot {
    bool settled = false;
    /// Nothing in a settled slot means that a caught failure stood in its way.
    std::optional<Artifact> artifact;
    Ancestry ancestry;
    std::vector<NodeInFrame> waiting;
  };

  struct NodeState {
    /// How many values the node still waits for.
    std::size_t missing = 0;
    TaskId task = -1;
    /// For a block: its frames, and how many have not ended.
    std::vector<std::unique_ptr<Frame>> frames;
    std::size_t unfinished = 0;
    std::optional<StudyId> study;
    Ancestry ancestry;
  };

  /// A task's temporary result.
  struct Temporary {
    TaskId task;
    const Temporaries::Result* result;
  };

  ScopeId scope = Plan::root;
  /// The block that this is a pass of. Its frame is null for the flow itself.
  NodeInFrame block{};
  std::size_t index = 0;
  /// What everything in the frame comes after.
  Ancestry ancestry{};
  /// Tells this frame from the other passes of the foreach blocks around it, whatever their order:
  /// by its items, and by how many equal items came before each.
  Digest lane{};

  std::vector<Slot> slots{};
  std::vector<NodeState> nodes{};
  /// For the body of a `catching`: the failure that it caught.
  std::optional<std::string> failure{};
  /// The temporary results that wait for their last uses in this frame.
  std::vector<Temporary> in_use{};
};

/// Keeps the values of frames, and knows which nodes no longer wait for any.
class Frames {
 public:
  /// Some settled values, taken together.
  struct Values {
    std::vector<Artifact> artifacts{};
    Ancestry ancestry{};
    /// Whether a caught failure stood in the way of any of the values.
    bool lost = false;
  };

  explicit Frames(const Plan& plan);

  /// A new frame whose nodes, and whose end, wait for their values.
  std::unique_ptr<Frame> open(ScopeId scope, NodeInFrame block, std::size_t index,
                              Ancestry ancestry);
  void settle(Frame& frame, ValueId value, std::optional<Artifact> artifact, Ancestry ancestry);
  /// Takes the next node that waits for no value, in the order in which they were unblocked.
  std::optional<NodeInFrame> next_unblocked();

  bool is_settled(Frame& frame, ValueId value) const { return slot(frame, value).settled; }
  Values collect(Frame& frame, const std::vector<ValueId>& values) const;
  /// An ended frame's results, followed by the completions of its nodes.
  Values yield_of(Frame& frame) const { return collect(frame, yields_[frame.scope]); }

 private:
  Frame::Slot& slot(Frame& from, ValueId value) const;
  void await(NodeInFrame at, const std::vector<ValueId>& values);

  const Plan* plan_;
  /// For each scope, how many values it has; for each value, its position among them.
  std::vector<std::size_t> slot_counts_;
  std::vector<std::size_t> slot_of_;
  std::vector<std::vector<ValueId>> yields_;
  std::deque<NodeInFrame> unblocked_;
};

/// Unfolds a plan into tasks as its values become known. It is deterministic, and uses the store
/// only to split lists, gather them, and read selectors.
class Dataflow {
 public:
  /// A task exists. It may have to wait for its inputs.
  struct Appeared {
    TaskId task;
    NodeId step;
    /// The step's name and the indices of the foreach and loop blocks around it.
    std::string name;
    /// The items of those foreach blocks and the states of those loops.
    std::vector<Artifact> items;
  };
  /// A task has its inputs. Answer with `succeed` or `fail`.
  struct Ready {
    TaskId task;
    NodeId step;
    std::vector<Artifact> inputs;
    std::vector<Digest> after;
    Ancestry ancestry;
    /// Whether the task is a trial, or inside a `catching` block.
    bool caught;
    std::optional<StudyId> study;
    /// The `lane` of the task's frame.
    Digest lane;
  };
  /// A study has its inputs. Answer with `add_trial`s, and then `end_study` or `fail_study`.
  struct StudyReady {
    StudyId study;
    /// The name of its trials, less their numbers.
    std::string name;
    NodeId step;
    std::vector<Artifact> settings;
  };
  /// A task is in an arm that was not taken, or follows a failure that was caught.
  struct Skipped {
    TaskId task;
  };
  /// Something that the user should know. If it is `fatal`, the flow cannot finish.
  struct Remark {
    std::string text;
    bool fatal;
  };
  /// All tasks that take this temporary result have been answered.
  using Used = Frame::Temporary;
  using Event = std::variant<Appeared, Ready, StudyReady, Skipped, Remark, Used>;

  /// The plan must be valid, and `parameters` complete.
  Dataflow(const Plan& plan, ArtifactStore& store,
           const std::map<std::string, Artifact>& parameters);

  /// `next` calls this hook before reading the list of a foreach.
  std::function<void()> before_splitting = [] {};

  /// Returns the next event, or nothing if there is none until another task is answered.
  std::optional<Event> next();
  /// `key` is what `.after` this task amounts to, and `ancestry` includes the task itself.
  void succeed(TaskId task, const std::vector<Artifact>& outputs, const Digest& key,
               Ancestry ancestry);
  /// Unless the task is caught, what follows it stays pending.
  void fail(TaskId task, const std::string& reason, Ancestry ancestry);
  bool finished() const { return finished_; }
  /// How many items the foreach directly around an unanswered task has.
  std::size_t width_around(TaskId task) const {
    const Frame& frame = *unanswered_.at(task).frame;
    return frame.scope == Plan::root ? 1 : state_at(frame.block).frames.size();
  }

  void add_trial(StudyId study);
  /// The study gives the results of the first of these trials, or lists of those of all.
  void end_study(StudyId study, std::vector<std::size_t> front);
  void fail_study(StudyId study, const std::string& reason);

 private:
  struct StudyState {
    NodeInFrame block;
    std::vector<std::size_t> front{};
    std::string failure{};
  };

  const Plan::Scope& scope_of(const Frame& frame) const { return plan_->scopes[frame.scope]; }
  NodeId id_at(NodeInFrame at) const { return scope_of(*at.frame).nodes[at.position]; }
  const Plan::Node& node_at(NodeInFrame at) const { return plan_->nodes[id_at(at)]; }
  static Frame::NodeState& state_at(NodeInFrame at) { return at.frame->nodes[at.position]; }

  void announce_steps(Frame& frame);
  Appeared describe_task(Frame& innermost, NodeId step) const;
  TaskId announce(Frame& innermost, NodeId step);
  void skip_steps(Frame& around, ScopeId body);
  void start(NodeInFrame at);
  void finish(NodeInFrame at, const std::vector<Artifact>& outputs, const Digest& identity,
              Ancestry ancestry);
  void lose(NodeInFrame at, Ancestry ancestry);
  void announce_used(Frame& frame);
  Frame* catcher_of(NodeInFrame at) const;
  bool catch_failure(NodeInFrame at, const std::string& reason, Ancestry ancestry);

  void start_block(NodeInFrame block, const std::vector<Artifact>& inputs);
  void start_foreach(NodeInFrame block, const Artifact& list);
  void start_switch(NodeInFrame block, const Artifact& selector);
  void continue_loop(NodeInFrame block, const Artifact& state, bool finished);
  Frame& enter(NodeInFrame block, ScopeId body, const std::optional<Artifact>& argument);
  void leave(Frame& frame);
  void end_block(NodeInFrame block);
  void fail_block(NodeInFrame block, const std::string& reason);
  Artifact block_output(NodeInFrame block, const std::vector<Artifact>& results,
                        const std::string& type);
  Digest identity_of(NodeInFrame block) const;

  void start_study(NodeInFrame block, const std::vector<Artifact>& settings);
  void conclude_study(StudyId study);

  const Plan* plan_;
  ArtifactStore* store_;
  Temporaries temporaries_;
  Frames frames_;
  std::unique_ptr<Frame> root_;
  std::deque<Event> events_;
  std::unordered_map<TaskId, NodeInFrame> unanswered_;
  std::vector<StudyState> studies_;
  TaskId task_count_ = 0;
  bool finished_ = false;
};

}  // namespace flowrun
