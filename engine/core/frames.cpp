#include "core/frames.hpp"

#include <utility>

namespace flowrun {

Frames::Frames(const Plan& plan) : plan_(&plan), slot_counts_(plan.scopes.size()) {
  for (const Plan::Value& value : plan.values) slot_of_.push_back(slot_counts_[value.scope]++);
  for (const Plan::Scope& scope : plan.scopes) {
    std::vector<ValueId>& yield = yields_.emplace_back(scope.results);
    for (const NodeId node : scope.nodes) yield.push_back(plan.nodes[node].completion);
  }
}

std::unique_ptr<Frame> Frames::open(ScopeId scope, NodeInFrame block, std::size_t index,
                                    Ancestry ancestry) {
  const std::vector<NodeId>& nodes = plan_->scopes[scope].nodes;
  auto frame = std::make_unique<Frame>(Frame{scope, block, index, ancestry});
  frame->slots.resize(slot_counts_[scope]);
  frame->nodes.resize(nodes.size() + 1);
  for (std::size_t position = 0; position <= nodes.size(); ++position) {
    const NodeInFrame at{frame.get(), position};
    if (position < nodes.size()) {
      await(at, plan_->nodes[nodes[position]].inputs);
      await(at, plan_->nodes[nodes[position]].after);
    } else {
      await(at, yields_[scope]);
    }
    if (frame->nodes[position].missing == 0) unblocked_.push_back(at);
  }
  return frame;
}

void Frames::settle(Frame& frame, ValueId value, std::optional<Artifact> artifact,
                    Ancestry ancestry) {
  const Frame::Slot before =
      std::exchange(slot(frame, value), {true, std::move(artifact), ancestry, {}});
  for (const NodeInFrame at : before.waiting) {
    if (--at.frame->nodes[at.position].missing == 0) unblocked_.push_back(at);
  }
}

std::optional<NodeInFrame> Frames::next_unblocked() {
  if (unblocked_.empty()) return std::nullopt;
  const NodeInFrame at = unblocked_.front();
  unblocked_.pop_front();
  return at;
}

Frames::Values Frames::collect(Frame& frame, const std::vector<ValueId>& values) const {
  Values collected{.ancestry = frame.ancestry};
  for (const ValueId value : values) {
    const Frame::Slot& found = slot(frame, value);
    collected.artifacts.push_back(found.artifact.value_or(Artifact()));
    collected.ancestry.absorb(found.ancestry);
    collected.lost |= !found.artifact;
  }
  return collected;
}

Frame::Slot& Frames::slot(Frame& from, ValueId value) const {
  Frame* frame = &from;
  while (frame->scope != plan_->values[value].scope) frame = frame->block.frame;
  return frame->slots[slot_of_[value]];
}

void Frames::await(NodeInFrame at, const std::vector<ValueId>& values) {
  for (const ValueId value : values) {
    Frame::Slot& awaited = slot(*at.frame, value);
    if (awaited.settled) continue;
    awaited.waiting.push_back(at);
    ++at.frame->nodes[at.position].missing;
  }
}

}  // namespace flowrun
