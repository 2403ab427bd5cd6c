#include "model/state.hpp"

#include <nlohmann/json.hpp>

#include <flowrun/support/error.hpp>

namespace flowrun::state {
namespace {

/// A join's layer has this entry. It hides all that the join had inherited.
constexpr const char* sealed = "-sealed";
/// In what a task has read, this takes the place of an input's number if it read its own index.
constexpr int position = -1;

/// One entry of a layer, or that of each layer in a list.
Document entry_in(const ArtifactStore& store, const Artifact& input, const std::string& name) {
  Document layers = load_document(store, input);
  if (!layers.is_array()) return layers.value(name, Document());
  for (Document& each : layers) each = entry_in(store, artifact_in(each).value(), name);
  return layers;
}

}  // namespace

void add_parameters(Document& shared, const std::map<std::string, Artifact>& parameters) {
  for (const auto& [name, value] : parameters) shared["--" + name] = artifact_node(value);
}

Artifact layer_after(ArtifactStore& store, const TaskRecord& task) {
  const Document set = load_document(store, task.artifacts.at(0).artifact).at("set");
  Document layer = set.contains(sealed) ? set : load_document(store, task.inputs.at(0));
  layer.update(set);
  return save_document(store, std::move(layer), std::string(layer_type),
                       "self after " + task.step());
}

Document choice_in(const ArtifactStore& store, const Artifact& layer) {
  return entry_in(store, layer, "-next");
}

std::optional<std::string> change_since(const ArtifactStore& store, const TaskRecord& earlier,
                                        const std::string& name,
                                        std::span<const Artifact> inputs) try {
  const bool has_finished = earlier.status == Status::succeeded;
  if (!has_finished && earlier.name == name && std::ranges::equal(earlier.inputs, inputs))
    return std::nullopt;
  if (earlier.inputs.size() != inputs.size() || !(has_finished || earlier.checkpoint))
    return "its inputs changed";
  const Document reads =
      load_document(store, has_finished ? earlier.artifacts.at(0).artifact : *earlier.checkpoint);
  if (reads.at("repeatable") == false)
    return "its failure was caught, or it is a node of @parallel";
  for (const Document& read : reads.at("read")) {
    if (read.at(0) == position) {
      if (earlier.name == name) continue;
      return "it read its index, which changed";
    }
    const std::size_t input = read.at(0);
    const std::string entry = read.at(1);
    if (earlier.inputs.at(input) == inputs[input]) continue;
    if (!entry.empty() &&
        entry_in(store, earlier.inputs[input], entry) == entry_in(store, inputs[input], entry))
      continue;
    const bool has_name = entry.starts_with("--") || (!entry.empty() && entry[0] != '-');
    return has_name ? "it read " + entry + ", which changed" : "its inputs changed";
  }
  return std::nullopt;
} catch (const Error&) {
  return "what it had read is damaged or missing";
}

bool has_set_anything(const TaskRecord& task) {
  return std::ranges::any_of(task.artifacts, [](const NamedArtifact& each) {
    return each.name.find('-') == std::string::npos;
  });
}

std::span<const NamedArtifact> made_by(const TaskRecord& task) {
  const auto is_made = [](const NamedArtifact& each) {
    return each.name != "self-changes" && each.name != "foreach-items" && each.name != "loop-ends";
  };
  return {std::ranges::find_if(task.artifacts, is_made), task.artifacts.end()};
}

std::vector<NamedArtifact> inherited_by(const ArtifactStore& store, const TaskRecord& task) {
  Document seen = task.status == Status::succeeded
                      ? load_document(store, task.artifacts.at(0).artifact).at("set")
                      : Document::object();
  std::vector<NamedArtifact> inherited;
  for (const Artifact& input : task.inputs) {
    if (store.envelope(input).type == shared_type) break;
    const Document layer = seen.contains(sealed) ? Document::object() : load_document(store, input);
    for (const auto& [name, node] : layer.items()) {
      const auto artifact = artifact_in(node);
      if (seen.emplace(name, node).second && artifact) inherited.push_back({name, *artifact});
    }
  }
  return inherited;
}

std::optional<Artifact> shared_layer_of(const ArtifactStore& store, const TaskRecord& task) {
  for (const Artifact& input : task.inputs) {
    if (store.envelope(input).type == shared_type) return input;
  }
  return std::nullopt;
}

}  // namespace flowrun::state
