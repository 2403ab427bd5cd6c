// The part of `Dataflow` that gives foreach, switch, loop and catching their meaning.

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/cursors.hpp>
#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/limits.hpp>
#include <flowrun/support/text.hpp>

#include "scheduler/dataflow.hpp"

namespace flowrun {
namespace {

std::string describe(const Plan::Node& block) {
  return fmt::format("the {} at {}:{}", name_of(block.kind),
                     fs::path(block.place.file).filename().native(), block.place.line);
}

std::size_t length_of(ArtifactStore& store, const Artifact& list) {
  std::size_t length = 0;
  read_artifact(store, list, [&](const Reader& items) { length = items.list_size(); });
  return length;
}

/// Counts the tasks that blocks in a frame will make, as far as that is known before they start.
struct TaskForecast {
  const Plan* plan;
  ArtifactStore* store;
  const Frames* frames;
  Frame* frame;

  /// A pass counts even if it has no step. A product of widths may outgrow any integer.
  double of_pass(ScopeId body) const {
    double tasks = 0;
    for (const NodeId id : plan->scopes[body].nodes) {
      const Plan::Node& node = plan->nodes[id];
      if (node.is_step()) ++tasks;
      if (node.kind == NodeKind::catching) tasks += of_pass(node.bodies[0]);
      if (node.kind == NodeKind::foreach)
        tasks += static_cast<double>(known_length(node.inputs[0])) * of_pass(node.bodies[0]);
    }
    return std::max(tasks, 1.0);
  }

  /// Zero for a list that is still to be made.
  std::size_t known_length(ValueId list) const {
    ScopeId scope = frame->scope;
    while (scope != no_id && scope != plan->values[list].scope) scope = plan->outside(scope);
    if (scope == no_id) return 0;
    const Frames::Values known = frames->collect(*frame, {list});
    return known.lost ? 0 : length_of(*store, known.artifacts[0]);
  }
};

}  // namespace

void Dataflow::start_block(Site block, const std::vector<Artifact>& inputs) {
  const Plan::Node& node = node_at(block);
  if (node.kind == NodeKind::foreach) {
    start_foreach(block, inputs[0]);
  } else if (node.kind == NodeKind::switch_on) {
    start_switch(block, inputs[0]);
  } else if (node.kind == NodeKind::loop) {
    continue_loop(block, inputs[0], false);
  } else if (node.kind == NodeKind::study) {
    start_study(block, inputs);
  } else {
    enter(block, node.bodies[0], std::nullopt);
  }
}

void Dataflow::start_foreach(Site block, const Artifact& list) {
  before_splitting();
  const Plan::Node& node = node_at(block);
  const std::size_t width = length_of(*store_, list);
  if (width > limits::foreach_width) {
    fail_block(block, fmt::format("{} has {} items, and the limit is {}; give each task several",
                                  describe(node), width, limits::foreach_width));
    return;
  }
  const TaskForecast forecast{plan_, store_, &frames_, block.frame};
  const double added = static_cast<double>(width) * forecast.of_pass(node.bodies[0]);
  if (const double tasks = static_cast<double>(task_count_) + added; tasks > limits::run_tasks) {
    fail_block(block, fmt::format("{} would take the run to {:.0f} tasks, and the limit is {}; "
                                  "give each task several items",
                                  describe(node), tasks, limits::run_tasks));
    return;
  }
  std::unordered_map<Digest, std::uint64_t> seen;
  for (const Artifact& item : split_list(*store_, list)) {
    const Digest digest = item.digest();
    Digest& lane = enter(block, node.bodies[0], item).lane;
    lane = Hasher().field(lane.bytes()).field(digest.bytes()).field(seen[digest]++).finish();
  }
  if (state_at(block).unfinished == 0) end_block(block);
}

void Dataflow::start_switch(Site block, const Artifact& selector) {
  const Plan::Node& node = node_at(block);
  const Document selected = as_json(*store_, selector);
  ScopeId taken = no_id;
  for (const ScopeId arm : node.bodies) {
    const auto& label = plan_->scopes[arm].label;
    if (label ? from_cbor(*label) == selected : taken == no_id) taken = arm;
  }
  for (const ScopeId arm : node.bodies) {
    if (arm == taken) {
      enter(block, arm, std::nullopt);
    } else {
      skip_steps(*block.frame, arm);
    }
  }
  if (taken != no_id) return;
  fail_block(block, fmt::format("{} has no arm for {}", describe(node),
                                one_line(json_text(selected), 80)));
}

void Dataflow::fail_block(Site block, const std::string& reason) {
  if (!catch_failure(block, reason, state_at(block).ancestry))
    events_.emplace_back(Remark{reason, true});
}

void Dataflow::continue_loop(Site block, const Artifact& state, bool finished) {
  const Plan::Node& node = node_at(block);
  const auto limit =
      as_json(*store_, frames_.collect(*block.frame, node.inputs).artifacts[1]).get<int>();
  const std::size_t rounds = state_at(block).frames.size();
  if (!finished && std::cmp_less(rounds, limit)) {
    enter(block, node.bodies[0], state);
    return;
  }
  if (!finished && plan_->scopes[node.bodies[0]].results.size() > 1) {
    events_.emplace_back(Remark{fmt::format("{} stopped unfinished, at its limit of {}",
                                            describe(node), counted(rounds, "round")),
                                false});
  }
  finish(block, {state}, identity_of(block), state_at(block).ancestry);
}

Frame& Dataflow::enter(Site block, ScopeId body, const std::optional<Artifact>& argument) {
  Frame::NodeState& state = state_at(block);
  ++state.unfinished;
  Frame& frame =
      *state.frames.emplace_back(frames_.open(body, block, state.frames.size(), state.ancestry));
  if (argument) frames_.settle(frame, scope_of(frame).argument, argument, state.ancestry);
  frame.lane = block.frame->lane;
  announce_steps(frame);
  return frame;
}

void Dataflow::leave(Frame& frame) {
  const Site block = frame.block;
  const Frames::Values yield = frames_.yield_of(frame);
  state_at(block).ancestry.absorb(yield.ancestry);
  if (--state_at(block).unfinished > 0) return;
  if (const auto study = state_at(block).study) {
    conclude_study(*study);
  } else if (node_at(block).kind == NodeKind::loop && !yield.lost) {
    const bool has_flag = scope_of(frame).results.size() > 1;
    continue_loop(block, yield.artifacts[0],
                  has_flag && as_json(*store_, yield.artifacts[1]).get<bool>());
  } else {
    end_block(block);
  }
}

void Dataflow::end_block(Site block) {
  const Plan::Node& node = node_at(block);
  const Frame::NodeState& state = state_at(block);
  std::vector<std::vector<Artifact>> columns(node.outputs.size());
  for (const auto& frame : state.frames) {
    const Frames::Values yield = frames_.yield_of(*frame);
    if (yield.lost && !frame->failure) {
      lose(block, state.ancestry);
      return;
    }
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i].push_back(yield.artifacts[i]);
  }
  std::vector<Artifact> outputs(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    outputs[i] = block_output(block, columns[i], plan_->values[node.outputs[i]].type);
  }
  finish(block, outputs, identity_of(block), state.ancestry);
}

Artifact Dataflow::block_output(Site block, const std::vector<Artifact>& results,
                                const std::string& type) {
  if (node_at(block).kind == NodeKind::foreach) return gather_list(*store_, results, type);
  if (node_at(block).kind != NodeKind::catching) return results[0];
  const std::optional<std::string>& failure = state_at(block).frames[0]->failure;
  const Document value = failure ? Document() : artifact_node(results[0]);
  return save_document(*store_, {{"value", value}, {"error", failure.value_or("")}}, type);
}

Digest Dataflow::identity_of(Site block) const {
  Hasher identity;
  for (const auto& frame : state_at(block).frames) {
    for (const Artifact& artifact : frames_.yield_of(*frame).artifacts)
      identity.field(artifact.digest().bytes());
  }
  return identity.finish();
}

}  // namespace flowrun
