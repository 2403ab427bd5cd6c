#include <fmt/format.h>
#include <fmt/ranges.h>

#include "model/drawing.hpp"
#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

/// Unlike any step's name.
Document frame_id(ScopeId scope) {
  return scope == Plan::root ? Document() : Document(fmt::format("/{}", scope));
}

}  // namespace

Document graph_json(const Plan& plan) {
  Document nodes = Document::array();
  Document frames = Document::array();
  Document edges = Document::array();
  for (const Plan::Node& node : plan.nodes) {
    if (node.is_step()) nodes.push_back({{"id", node.name}, {"frame", frame_id(node.scope)}});
    for (const ScopeId body : node.bodies) {
      if (plan.scopes[body].nodes.empty()) continue;
      frames.push_back({{"id", frame_id(body)},
                        {"frame", frame_id(node.scope)},
                        {"scope", body},
                        {"kind", name_of(node.kind)},
                        {"title", title_of(plan, node, plan.scopes[body])}});
    }
  }
  for (const auto& [ends, names] : arrows_of(plan)) {
    edges.push_back({{"from", plan.nodes[ends.first].name},
                     {"to", plan.nodes[ends.second].name},
                     {"label", fmt::to_string(fmt::join(names, ", "))}});
  }
  return {{"nodes", nodes}, {"frames", frames}, {"edges", edges}};
}

}  // namespace flowrun::web
