#pragma once

#include <algorithm>

#include <flowrun/artifacts/document.hpp>

#include "model/plan.hpp"
#include "model/records.hpp"

// Some steps pass on a state and no single values, as those of a Metaflow `FlowSpec` do with
// `self`. Which parts of it a task uses is known only once the task has run.
//
// A state is a stack of layers, and a layer is a map from names to artifacts. Each pass of a
// foreach starts with an empty layer, so that it copies nothing. A task's first inputs are its
// layers, innermost first, and then the layer that all steps share, which has the parameters. Its
// first result says what it has read of its inputs, and what it sets in its first layer.
//
// Of its inputs, only the foreach items are in such a task's key. An earlier result stands in if
// all that it read is the same, and what it has set then goes over today's layer.

namespace flowrun::state {

inline constexpr std::string_view layer_type = "state";
inline constexpr std::string_view shared_type = "shared-state";

inline bool is_passed_by(const Plan& plan, const Plan::Node& step) {
  return step.is_step() && !step.outputs.empty() && plan.values[step.outputs[0]].type == layer_type;
}
inline bool is_passed_in(const Plan& plan) {
  const auto first = std::ranges::find_if(plan.nodes, &Plan::Node::is_step);
  return first != plan.nodes.end() && is_passed_by(plan, *first);
}

/// Puts each parameter into the shared layer, as "--NAME".
void add_parameters(Document& shared, const std::map<std::string, Artifact>& parameters);

/// The layer that a finished task passes on.
Artifact layer_after(ArtifactStore& store, const TaskRecord& task);

/// What a switch selects by when it is given this layer.
Document choice_in(const ArtifactStore& store, const Artifact& layer);

/// Says what differs for a task with this name and these inputs, of all that `earlier` had read
/// when it finished or, if it did not, when it saved its checkpoint.
std::optional<std::string> change_since(const ArtifactStore& store, const TaskRecord& earlier,
                                        const std::string& name, std::span<const Artifact> inputs);

/// Whether a finished task has set an artifact. The names of all else that it keeps have a dash.
bool has_set_anything(const TaskRecord& task);

/// Any task's artifacts, less the results by which it passes a state on. They are what a user made.
std::span<const NamedArtifact> made_by(const TaskRecord& task);

/// The artifacts that the task has from earlier steps.
std::vector<NamedArtifact> inherited_by(const ArtifactStore& store, const TaskRecord& task);

/// The layer that all steps share. A task has none until its inputs are known.
std::optional<Artifact> shared_layer_of(const ArtifactStore& store, const TaskRecord& task);

}  // namespace flowrun::state
