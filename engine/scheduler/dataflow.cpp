#include "scheduler/dataflow.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace flowrun {

Dataflow::Dataflow(const Plan& plan, ArtifactStore& store,
                   const std::map<std::string, Artifact>& parameters)
    : plan_(&plan), store_(&store), frames_(plan), root_(frames_.open(Plan::root, {}, 0, {})) {
  for (const auto& [value, cbor] : plan.constants) {
    frames_.settle(*root_, value, save_document(store, from_cbor(cbor), plan.values[value].type),
                   {});
  }
  for (const Plan::Parameter& parameter : plan.parameters) {
    frames_.settle(*root_, parameter.value, parameters.at(parameter.name), {});
  }
  announce_steps(*root_);
}

std::optional<Dataflow::Event> Dataflow::next() {
  while (events_.empty()) {
    const std::optional<Site> site = frames_.next_unblocked();
    if (!site) return std::nullopt;
    if (site->position < scope_of(*site->frame).nodes.size()) {
      start(*site);
    } else if (site->frame != root_.get()) {
      leave(*site->frame);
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
  finish(unanswered_.extract(task).mapped(), outputs, key, ancestry);
}

void Dataflow::fail(TaskId task, const std::string& reason, Ancestry ancestry) {
  catch_failure(unanswered_.extract(task).mapped(), reason, ancestry);
}

void Dataflow::announce_steps(Frame& frame) {
  for (Site site{&frame, 0}; site.position < scope_of(frame).nodes.size(); ++site.position) {
    if (node_at(site).is_step()) state_at(site).task = announce(frame, id_at(site));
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

void Dataflow::start(Site site) {
  const Plan::Node& node = node_at(site);
  Frames::Values inputs = frames_.collect(*site.frame, node.inputs);
  const Frames::Values after = frames_.collect(*site.frame, node.after);
  Frame::NodeState& state = state_at(site);
  state.ancestry = inputs.ancestry;
  state.ancestry.absorb(after.ancestry);

  if (inputs.lost || after.lost) {
    if (node.is_step()) events_.emplace_back(Skipped{state.task});
    for (const ScopeId body : node.bodies) skip_steps(*site.frame, body);
    lose(site, state.ancestry);
  } else if (node.is_step()) {
    std::vector<Digest> digests(after.artifacts.size());
    std::ranges::transform(after.artifacts, digests.begin(), &Artifact::digest);
    unanswered_.emplace(state.task, site);
    events_.emplace_back(
        Ready{state.task, id_at(site), std::move(inputs.artifacts), std::move(digests),
              state.ancestry, catcher_of(site) != nullptr,
              plan_->is_trial(node) ? state_at(site.frame->block).study : std::nullopt,
              site.frame->lane});
  } else {
    start_block(site, inputs.artifacts);
  }
}

void Dataflow::finish(Site site, const std::vector<Artifact>& outputs, const Digest& identity,
                      Ancestry ancestry) {
  const Plan::Node& node = node_at(site);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    frames_.settle(*site.frame, node.outputs[i], outputs.at(i), ancestry);
  }
  // Only the digest of a completion is ever used.
  frames_.settle(*site.frame, node.completion, Artifact::stored(identity), ancestry);
  state_at(site).frames.clear();
}

void Dataflow::lose(Site site, Ancestry ancestry) {
  for (const ValueId output : node_at(site).outputs)
    frames_.settle(*site.frame, output, {}, ancestry);
  frames_.settle(*site.frame, node_at(site).completion, {}, ancestry);
  state_at(site).frames.clear();
}

Frame* Dataflow::catcher_of(Site site) const {
  for (Frame* frame = site.frame; frame != root_.get(); frame = frame->block.frame) {
    const NodeKind kind = node_at(frame->block).kind;
    if (kind == NodeKind::catching || kind == NodeKind::study) return frame;
  }
  return nullptr;
}

bool Dataflow::catch_failure(Site site, const std::string& reason, Ancestry ancestry) {
  Frame* catcher = catcher_of(site);
  if (!catcher) return false;
  if (!catcher->failure) catcher->failure = reason;
  lose(site, ancestry);
  return true;
}

}  // namespace flowrun
