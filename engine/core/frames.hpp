#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include <flowrun/artifacts/artifact.hpp>

#include "model/plan.hpp"
#include "model/status.hpp"

namespace flowrun {

/// What is known of all the tasks that came before a value or a task.
struct Ancestry {
  /// The newest run in which one of them ran, by its id in the catalog.
  std::int64_t newest_run = 0;
  /// Whether `resume --from` named one of them.
  bool forced = false;
  /// Whether `resume --reuse` kept the work of one of them from older code.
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
    /// How many values it still waits for.
    std::size_t missing = 0;
    TaskId task = -1;
    /// For a block: its frames, and how many have not ended.
    std::vector<std::unique_ptr<Frame>> frames;
    std::size_t unfinished = 0;
    std::optional<StudyId> study;
    Ancestry ancestry;
  };

  ScopeId scope = Plan::root;
  /// The block that this is a pass of. Its frame is null for the flow itself.
  NodeInFrame block{};
  std::size_t index = 0;
  /// What everything in the frame comes after.
  Ancestry ancestry{};
  /// Tells it from the other passes of the foreach blocks around it, whatever their order: by its
  /// items, and by how many equal items came before each.
  Digest lane{};

  std::vector<Slot> slots{};
  std::vector<NodeState> nodes{};
  /// For the body of a `catching`: the failure that it caught.
  std::optional<std::string> failure{};
};

/// Keeps the values of frames, and knows which nodes no longer wait for any.
class Frames {
 public:
  /// Some settled values, taken together.
  struct Values {
    std::vector<Artifact> artifacts{};
    Ancestry ancestry{};
    /// Whether a caught failure stood in the way of any.
    bool lost = false;
  };

  explicit Frames(const Plan& plan);

  /// A new frame whose nodes, and whose end, wait for their values.
  std::unique_ptr<Frame> open(ScopeId scope, NodeInFrame block, std::size_t index,
                              Ancestry ancestry);
  void settle(Frame& frame, ValueId value, std::optional<Artifact> artifact, Ancestry ancestry);
  /// First come, first served.
  std::optional<NodeInFrame> next_unblocked();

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

}  // namespace flowrun
