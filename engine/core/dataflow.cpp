#include "core/dataflow.hpp"

#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/cursors.hpp>
#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/limits.hpp>
#include <flowrun/support/text.hpp>

#include "model/state.hpp"
#include "model/study_settings.hpp"

namespace flowrun {
namespace {

std::string describe(const Plan::Node& block) {
  return fmt::format("the {} at {}:{}", name_of(block.kind),
                     fs::path(block.place.file).filename().native(), block.place.line);
}

/// For a value whose type was not known before the run.
std::string misfit(const Plan::Node& block, std::string_view wanted, const Envelope& given) {
  return fmt::format("{} needs {}, but got {}, of type {}", describe(block), wanted, given.preview,
                     given.type);
}

bool is_list(const ArtifactStore& store, const Artifact& artifact) {
  return element_type(store.envelope(artifact).type).has_value();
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
    return known.lost || !is_list(*store, known.artifacts[0])
               ? 0
               : length_of(*store, known.artifacts[0]);
  }
};

}  // namespace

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

Dataflow::Dataflow(const Plan& plan, ArtifactStore& store,
                   const std::map<std::string, Artifact>& parameters)
    : plan_(&plan),
      store_(&store),
      temporaries_(plan),
      frames_(plan),
      root_(frames_.open(Plan::root, {}, 0, {})) {
  for (const auto& [value, cbor] : plan.constants) {
    const std::string& type = plan.values[value].type;
    Document constant = from_cbor(cbor);
    if (type == state::shared_type) state::add_parameters(constant, parameters);
    frames_.settle(*root_, value, save_document(store, std::move(constant), type), {});
  }
  for (const Plan::Parameter& parameter : plan.parameters) {
    frames_.settle(*root_, parameter.value, parameters.at(parameter.name), {});
  }
  announce_steps(*root_);
}

std::optional<Dataflow::Event> Dataflow::next() {
  while (events_.empty()) {
    const std::optional<NodeInFrame> at = frames_.next_unblocked();
    if (!at) return std::nullopt;
    if (at->position < scope_of(*at->frame).nodes.size()) {
      start(*at);
    } else if (at->frame != root_.get()) {
      leave(*at->frame);
    } else {
      finished_ = true;
    }
  }
  Event event = std::move(events_.front());
  events_.pop_front();
  return event;
}

void Dataflow::succeed(TaskId task, const std::vector<Artifact>& outputs, const Digest& key,
                       Ancestry ancestry) {
  const NodeInFrame at = unanswered_.extract(task).mapped();
  finish(at, outputs, key, ancestry);
  for (const Temporaries::Result& result : temporaries_.made_by(id_at(at))) {
    Frame* frame = at.frame;
    while (frame->scope != result.scope) frame = frame->block.frame;
    frame->in_use.push_back({task, &result});
    if (frame == at.frame)
      announce_used(*frame);  // Its only use may be in an arm that is not taken.
  }
}

void Dataflow::fail(TaskId task, const std::string& reason, Ancestry ancestry) {
  catch_failure(unanswered_.extract(task).mapped(), reason, ancestry);
}

void Dataflow::announce_steps(Frame& frame) {
  for (NodeInFrame at{&frame, 0}; at.position < scope_of(frame).nodes.size(); ++at.position) {
    if (node_at(at).is_step()) state_at(at).task = announce(frame, id_at(at));
  }
}

Dataflow::Appeared Dataflow::describe_task(Frame& innermost, NodeId step) const {
  std::string indices;
  std::vector<Artifact> items;
  for (Frame* frame = &innermost; frame; frame = frame->block.frame) {
    const ValueId argument = scope_of(*frame).argument;
    if (argument == no_id) continue;
    indices.insert(0, fmt::format(".{}", frame->index));
    items.insert(items.begin(), frames_.collect(*frame, {argument}).artifacts[0]);
  }
  return {task_count_, step, plan_->nodes[step].name + indices, std::move(items)};
}

TaskId Dataflow::announce(Frame& innermost, NodeId step) {
  events_.emplace_back(describe_task(innermost, step));
  return task_count_++;
}

void Dataflow::skip_steps(Frame& around, ScopeId body) {
  for (const NodeId id : plan_->scopes[body].nodes) {
    if (plan_->nodes[id].is_step()) events_.emplace_back(Skipped{announce(around, id)});
    for (const ScopeId inner : plan_->nodes[id].bodies) skip_steps(around, inner);
  }
}

void Dataflow::start(NodeInFrame at) {
  const Plan::Node& node = node_at(at);
  Frames::Values inputs = frames_.collect(*at.frame, node.inputs);
  const Frames::Values after = frames_.collect(*at.frame, node.after);
  Frame::NodeState& state = state_at(at);
  state.ancestry = inputs.ancestry;
  state.ancestry.absorb(after.ancestry);

  if (inputs.lost || after.lost) {
    if (node.is_step()) events_.emplace_back(Skipped{state.task});
    for (const ScopeId body : node.bodies) skip_steps(*at.frame, body);
    lose(at, state.ancestry);
  } else if (node.is_step()) {
    std::vector<Digest> digests(after.artifacts.size());
    std::ranges::transform(after.artifacts, digests.begin(), &Artifact::digest);
    unanswered_.emplace(state.task, at);
    events_.emplace_back(Ready{
        state.task, id_at(at), std::move(inputs.artifacts), std::move(digests), state.ancestry,
        catcher_of(at) != nullptr,
        plan_->is_trial(node) ? state_at(at.frame->block).study : std::nullopt, at.frame->lane});
  } else {
    start_block(at, inputs.artifacts);
  }
}

void Dataflow::finish(NodeInFrame at, const std::vector<Artifact>& outputs, const Digest& identity,
                      Ancestry ancestry) {
  const Plan::Node& node = node_at(at);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    frames_.settle(*at.frame, node.outputs[i], outputs.at(i), ancestry);
  }
  // Only the digest of a completion is ever used.
  frames_.settle(*at.frame, node.completion, Artifact::stored(identity), ancestry);
  state_at(at).frames.clear();
  announce_used(*at.frame);
}

void Dataflow::lose(NodeInFrame at, Ancestry ancestry) {
  for (const ValueId output : node_at(at).outputs) frames_.settle(*at.frame, output, {}, ancestry);
  frames_.settle(*at.frame, node_at(at).completion, {}, ancestry);
  state_at(at).frames.clear();
  announce_used(*at.frame);
}

void Dataflow::announce_used(Frame& frame) {
  std::erase_if(frame.in_use, [&](const Used& temporary) {
    const bool is_used = std::ranges::all_of(
        temporary.result->last_uses, [&](ValueId use) { return frames_.is_settled(frame, use); });
    if (is_used) events_.emplace_back(temporary);
    return is_used;
  });
}

Frame* Dataflow::catcher_of(NodeInFrame at) const {
  for (Frame* frame = at.frame; frame != root_.get(); frame = frame->block.frame) {
    const NodeKind kind = node_at(frame->block).kind;
    if (kind == NodeKind::catching || kind == NodeKind::study) return frame;
  }
  return nullptr;
}

bool Dataflow::catch_failure(NodeInFrame at, const std::string& reason, Ancestry ancestry) {
  Frame* catcher = catcher_of(at);
  if (!catcher) return false;
  if (!catcher->failure) catcher->failure = reason;
  lose(at, ancestry);
  return true;
}

void Dataflow::start_block(NodeInFrame block, const std::vector<Artifact>& inputs) {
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

void Dataflow::start_foreach(NodeInFrame block, const Artifact& list) {
  before_splitting();
  const Plan::Node& node = node_at(block);
  if (!is_list(*store_, list)) {
    fail_block(block, misfit(node, "a list", store_->envelope(list)));
    return;
  }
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

void Dataflow::start_switch(NodeInFrame block, const Artifact& selector) {
  const Plan::Node& node = node_at(block);
  const Document selected = store_->envelope(selector).type == state::layer_type
                                ? state::choice_in(*store_, selector)
                                : as_json(*store_, selector);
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

void Dataflow::fail_block(NodeInFrame block, const std::string& reason) {
  if (!catch_failure(block, reason, state_at(block).ancestry))
    events_.emplace_back(Remark{reason, true});
}

void Dataflow::continue_loop(NodeInFrame block, const Artifact& state, bool finished) {
  const Plan::Node& node = node_at(block);
  const Artifact given = frames_.collect(*block.frame, node.inputs).artifacts[1];
  const Document limit = as_json(*store_, given);
  if (!limit.is_number_integer()) {
    fail_block(block, misfit(node, "a whole number of rounds", store_->envelope(given)));
    return;
  }
  const std::size_t rounds = state_at(block).frames.size();
  if (!finished && std::cmp_less(rounds, limit.get<std::int64_t>())) {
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

Frame& Dataflow::enter(NodeInFrame block, ScopeId body, const std::optional<Artifact>& argument) {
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
  const NodeInFrame block = frame.block;
  const Frames::Values yield = frames_.yield_of(frame);
  state_at(block).ancestry.absorb(yield.ancestry);
  if (--state_at(block).unfinished > 0) return;
  if (const auto study = state_at(block).study) {
    conclude_study(*study);
  } else if (node_at(block).kind == NodeKind::loop && !yield.lost) {
    const bool has_flag = scope_of(frame).results.size() > 1;
    const Document finished = has_flag ? as_json(*store_, yield.artifacts[1]) : Document(false);
    if (finished.is_boolean()) {
      continue_loop(block, yield.artifacts[0], finished.get<bool>());
    } else {
      fail_block(block, misfit(node_at(block), "a bool after its state",
                               store_->envelope(yield.artifacts[1])));
    }
  } else {
    end_block(block);
  }
}

void Dataflow::end_block(NodeInFrame block) {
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

Artifact Dataflow::block_output(NodeInFrame block, const std::vector<Artifact>& results,
                                const std::string& type) {
  if (node_at(block).kind == NodeKind::foreach) return gather_list(*store_, results, type);
  if (node_at(block).kind != NodeKind::catching) return results[0];
  const std::optional<std::string>& failure = state_at(block).frames[0]->failure;
  const Document value = failure ? Document() : artifact_node(results[0]);
  return save_document(*store_, {{"value", value}, {"error", failure.value_or("")}}, type);
}

Digest Dataflow::identity_of(NodeInFrame block) const {
  Hasher identity;
  for (const auto& frame : state_at(block).frames) {
    for (const Artifact& artifact : frames_.yield_of(*frame).artifacts)
      identity.field(artifact.digest().bytes());
  }
  return identity.finish();
}

void Dataflow::start_study(NodeInFrame block, const std::vector<Artifact>& settings) {
  Frame::NodeState& state = state_at(block);
  state.study = static_cast<StudyId>(studies_.size());
  // The study counts as one of its own frames until it is closed, so it outlasts its last trial.
  state.unfinished = 1;
  studies_.push_back({block});
  const NodeId step = plan_->scopes[node_at(block).bodies[0]].nodes[0];
  events_.emplace_back(
      StudyReady{*state.study, describe_task(*block.frame, step).name, step, settings});
}

void Dataflow::add_trial(StudyId study) {
  const NodeInFrame block = studies_.at(study).block;
  const auto number = static_cast<std::int64_t>(state_at(block).frames.size());
  enter(block, node_at(block).bodies[0], save_artifact(*store_, number));
}

void Dataflow::end_study(StudyId study, std::vector<std::size_t> front) {
  studies_.at(study).front = std::move(front);
  if (--state_at(studies_[study].block).unfinished == 0) conclude_study(study);
}

void Dataflow::fail_study(StudyId study, const std::string& reason) {
  studies_.at(study).failure = reason;
  if (--state_at(studies_[study].block).unfinished == 0) conclude_study(study);
}

void Dataflow::conclude_study(StudyId study) {
  const auto& [block, front, failure] = studies_[study];
  if (front.empty()) {
    fail_block(block, failure);
    return;
  }
  const Plan::Node& node = node_at(block);
  // A trial's yield ends with its completion.
  std::vector<std::vector<Artifact>> columns(node.outputs.size() + 1);
  for (const std::size_t trial : front) {
    const Frames::Values yield = frames_.yield_of(*state_at(block).frames[trial]);
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i].push_back(yield.artifacts[i]);
  }
  std::vector<Artifact> outputs(node.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string& type = plan_->values[node.outputs[i]].type;
    outputs[i] = gives_front(*plan_, node) ? gather_list(*store_, columns[i], type) : columns[i][0];
  }
  Digest identity = columns.back()[0].digest();
  for (const Artifact& completion : columns.back() | std::views::drop(1))
    identity = Hasher().field(identity.bytes()).field(completion.digest().bytes()).finish();
  finish(block, outputs, identity, state_at(block).ancestry);
}

}  // namespace flowrun
