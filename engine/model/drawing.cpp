#include "model/drawing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>

namespace flowrun {
namespace {

/// How one language spells the parts of a drawing.
struct Notation {
  std::string_view opening;
  std::string_view closing;
  std::string_view box;
  std::string_view frame_opening;
  std::string_view frame_closing;
  std::string_view arrow;
  std::string_view unlabelled_arrow;
  std::map<char, std::string_view> escapes;
};

/// Follows a value back through blocks to the steps that it comes from.
void trace(const Plan& plan, ValueId id, NodeId consumer, Arrows& arrows) {
  const Plan::Value& value = plan.values[id];
  if (value.producer == no_id) return;
  const Plan::Node& node = plan.nodes[value.producer];
  if (node.is_step()) {
    auto& names = arrows[{value.producer, consumer}];
    if (id != node.completion) names.insert(value.name);
  } else if (plan.scopes[value.scope].argument == id) {
    trace(plan, node.inputs[0], consumer, arrows);
  } else {
    const auto position =
        static_cast<std::size_t>(std::ranges::find(node.outputs, id) - node.outputs.begin());
    for (const ScopeId body : node.bodies) {
      const Plan::Scope& scope = plan.scopes[body];
      if (id != node.completion) {
        trace(plan, scope.results[position], consumer, arrows);
        continue;
      }
      for (const NodeId inner : scope.nodes)
        trace(plan, plan.nodes[inner].completion, consumer, arrows);
    }
  }
}

std::string escaped(const Notation& notation, std::string_view text) {
  std::string safe;
  for (const char c : text)
    safe += notation.escapes.contains(c) ? notation.escapes.at(c) : std::string_view(&c, 1);
  return safe;
}

void add_line(std::string& text, std::size_t depth, std::string_view pattern,
              const auto&... parts) {
  text += std::string(2 * depth, ' ') + fmt::format(fmt::runtime(pattern), parts...) + '\n';
}

void draw_scope(const Plan& plan, ScopeId scope, const Captions& captions, const Notation& notation,
                std::size_t depth, std::string& text) {
  for (const NodeId id : plan.scopes[scope].nodes) {
    const Plan::Node& node = plan.nodes[id];
    if (node.is_step()) {
      std::string label = node.name;
      if (node.options.gpus > 0) label += fmt::format("\n{} GPU", node.options.gpus);
      if (captions.contains(node.name)) label += "\n" + captions.at(node.name);
      add_line(text, depth, notation.box, id, escaped(notation, label));
    }
    for (const ScopeId body : node.bodies) {
      add_line(text, depth, notation.frame_opening, body,
               escaped(notation, title_of(plan, node, plan.scopes[body])));
      draw_scope(plan, body, captions, notation, depth + 1, text);
      add_line(text, depth, notation.frame_closing);
    }
  }
}

std::string draw(const Plan& plan, const Captions& captions, const Notation& notation) {
  std::string text;
  add_line(text, 0, notation.opening, plan.flow);
  draw_scope(plan, Plan::root, captions, notation, 1, text);
  for (const auto& [ends, names] : arrows_of(plan)) {
    add_line(text, 1, names.empty() ? notation.unlabelled_arrow : notation.arrow, ends.first,
             ends.second, fmt::to_string(fmt::join(names, ", ")));
  }
  return text + std::string(notation.closing);
}

}  // namespace

Arrows arrows_of(const Plan& plan) {
  Arrows arrows;
  for (NodeId id = 0; id < plan.nodes.size(); ++id) {
    const Plan::Node& step = plan.nodes[id];
    if (!step.is_step()) continue;
    for (const ValueId value : step.inputs) trace(plan, value, id, arrows);
    for (const ValueId value : step.after) trace(plan, value, id, arrows);
    if (step.scope == Plan::root) continue;
    const Plan::Node& block = plan.nodes[plan.scopes[step.scope].block];
    if (block.kind == NodeKind::switch_on) trace(plan, block.inputs[0], id, arrows);
  }
  return arrows;
}

std::string title_of(const Plan& plan, const Plan::Node& block, const Plan::Scope& body) {
  if (block.kind == NodeKind::switch_on) {
    return body.label ? "when " + json_text(from_cbor(*body.label)) : "otherwise";
  }
  const std::string over = block.kind == NodeKind::foreach ? plan.values[block.inputs[0]].name : "";
  return fmt::format("{}{}{}", name_of(block.kind), over.empty() ? "" : " ", over);
}

std::string to_dot(const Plan& plan, const Captions& captions) {
  return draw(plan, captions,
              {.opening = "digraph \"{}\" {{\n  node [shape=box, style=rounded];",
               .closing = "}\n",
               .box = R"(n{} [label="{}"];)",
               .frame_opening = R"(subgraph cluster_{} {{ label="{}";)",
               .frame_closing = "}}",
               .arrow = R"(n{} -> n{} [label="{}"];)",
               .unlabelled_arrow = "n{} -> n{} [style=dashed];",
               .escapes = {{'"', "\\\""}, {'\\', "\\\\"}, {'\n', "\\n"}, {'&', "&amp;"}}});
}

std::string to_mermaid(const Plan& plan, const Captions& captions) {
  return draw(plan, captions,
              {.opening = "flowchart TD",
               .closing = "",
               .box = R"(n{}("{}"))",
               .frame_opening = R"(subgraph s{} ["{}"])",
               .frame_closing = "end",
               .arrow = R"(n{0} -->|"{2}"| n{1})",
               .unlabelled_arrow = "n{} -.-> n{}",
               .escapes = {{'"', "#quot;"},
                           {'#', "#35;"},
                           {'<', "#lt;"},
                           {'>', "#gt;"},
                           {'&', "#amp;"},
                           {'`', "#96;"},
                           {'\n', "<br>"}}});
}

}  // namespace flowrun
