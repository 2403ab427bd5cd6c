#include "model/temporaries.hpp"

#include <algorithm>

#include <flowrun/artifacts/file.hpp>

#include "model/state.hpp"

namespace flowrun {
namespace {

/// The values that blocks pass a value on as, and the value itself.
std::set<ValueId> passed_on_from(const Plan& plan, ValueId start) {
  std::set<ValueId> values{start};
  const auto follow = [&](const Plan::Node& block, const Plan::Scope& body) {
    const bool is_loop = block.kind == NodeKind::loop;
    if ((is_loop || block.kind == NodeKind::foreach) && values.contains(block.inputs[0]))
      values.insert(body.argument);
    for (std::size_t i = 0; i < block.outputs.size(); ++i) {
      if (values.contains(body.results[i])) values.insert(block.outputs[i]);
    }
    if (is_loop && (values.contains(body.argument) || values.contains(block.outputs.at(0))))
      values.insert({body.argument, block.outputs.at(0)});
  };
  for (std::size_t known = 0; std::exchange(known, values.size()) < values.size();) {
    for (const Plan::Scope& body : plan.scopes) {
      if (body.block != no_id) follow(plan.nodes[body.block], body);
    }
  }
  return values;
}

Temporaries::Result uses_of(const Plan& plan, const std::set<ValueId>& values) {
  Temporaries::Result result{.scope = no_id};
  // A scope has a higher id than the scopes around it.
  for (const ValueId value : values)
    result.scope = std::min(result.scope, plan.values[value].scope);
  for (const Plan::Node& node : plan.nodes) {
    if (std::ranges::none_of(node.inputs, [&](ValueId input) { return values.contains(input); }))
      continue;
    result.is_unfolded |= !node.is_step() && node.kind != NodeKind::loop;
    const Plan::Node* user = &node;
    while (user->scope > result.scope) user = &plan.nodes[plan.scopes[user->scope].block];
    result.last_uses.insert(user->completion);
  }
  return result;
}

}  // namespace

Temporaries::Temporaries(const Plan& plan) {
  for (NodeId id = 0; id < plan.nodes.size(); ++id) {
    const Plan::Node& step = plan.nodes[id];
    if (!step.is_step() || !step.options.temporary || state::is_passed_by(plan, step)) continue;
    for (std::size_t output = 0; output < step.outputs.size(); ++output) {
      const std::set<ValueId> values = passed_on_from(plan, step.outputs[output]);
      Result result = uses_of(plan, values);
      result.output = output;
      if (result.last_uses.empty()) continue;
      for (const ValueId value : values) by_value_.emplace(value, result);
      by_step_[id].push_back(std::move(result));
    }
  }
}

std::span<const Temporaries::Result> Temporaries::made_by(NodeId step) const {
  const auto found = by_step_.find(step);
  return found == by_step_.end() ? std::span<const Result>() : found->second;
}

const Temporaries::Result* Temporaries::in(ValueId value) const {
  const auto found = by_value_.find(value);
  return found == by_value_.end() ? nullptr : &found->second;
}

bool Temporaries::are_taken_by(const Plan::Node& step) const {
  return std::ranges::any_of(step.inputs, [&](ValueId input) { return in(input) != nullptr; });
}

TemporaryBlobs::TemporaryBlobs(const ArtifactStore& store, const Artifact& artifact,
                               bool is_unfolded,
                               const std::function<void(const Digest&)>& before_reading) {
  std::vector<Digest> unread;
  std::vector<Digest> files;
  if (!artifact.inline_envelope()) unread.push_back(artifact.digest());
  while (!unread.empty()) {
    const Digest digest = unread.back();
    unread.pop_back();
    if (!outline.insert(digest).second) continue;
    if (before_reading) before_reading(digest);
    const Envelope envelope = store.envelope(Artifact::stored(digest));
    // A small file is all envelope, so a folder's envelopes are part of its bulk.
    const bool is_folder = envelope.type == Codec<Directory>::type();
    std::ranges::copy(envelope.references, std::back_inserter(is_folder ? files : unread));
    const bool stays = is_unfolded && !is_folder && envelope.format == formats::value;
    if (envelope.blob) (stays ? outline : bulk).insert(*envelope.blob);
  }
  for (const Digest& file : files) {
    if (!bulk.insert(file).second || !store.blobs().contains(file)) continue;
    if (const auto payload = store.envelope(Artifact::stored(file)).blob) bulk.insert(*payload);
  }
  for (const Digest& digest : outline) bulk.erase(digest);
}

bool TemporaryBlobs::is_whole(const BlobStore& blobs) const {
  return std::ranges::all_of(bulk, [&](const Digest& digest) { return blobs.contains(digest); });
}

}  // namespace flowrun
