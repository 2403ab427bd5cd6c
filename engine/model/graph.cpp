#include "model/graph.hpp"

#include <algorithm>
#include <ranges>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/depth_first_search.hpp>
#include <boost/graph/strong_components.hpp>
#include <boost/graph/topological_sort.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>

namespace flowrun {
namespace {

// Each node is two vertices, its start and its end, so that a block's nodes can lie between them.
using Graph = boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS>;

std::size_t start_of(std::size_t node) { return 2 * node; }
std::size_t end_of(std::size_t node) { return 2 * node + 1; }

Graph graph_of(const Plan& plan) {
  Graph graph(2 * plan.nodes.size());
  const auto wait_for = [&](const std::vector<ValueId>& values, std::size_t vertex) {
    for (const ValueId value : values) {
      if (value == no_id || plan.values[value].producer == no_id) continue;
      const NodeId producer = plan.values[value].producer;
      const bool is_argument = plan.scopes[plan.values[value].scope].argument == value;
      boost::add_edge(is_argument ? start_of(producer) : end_of(producer), vertex, graph);
    }
  };
  for (NodeId id = 0; id < plan.nodes.size(); ++id) {
    const Plan::Node& node = plan.nodes[id];
    boost::add_edge(start_of(id), end_of(id), graph);
    wait_for(node.inputs, start_of(id));
    wait_for(node.after, start_of(id));
    for (const ScopeId body : node.bodies) {
      wait_for(plan.scopes[body].results, end_of(id));
      for (const NodeId inner : plan.scopes[body].nodes) {
        boost::add_edge(start_of(id), start_of(inner), graph);
        boost::add_edge(end_of(inner), end_of(id), graph);
      }
    }
  }
  return graph;
}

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

std::vector<std::vector<NodeId>> find_cycles(const Plan& plan) {
  const Graph graph = graph_of(plan);
  std::vector<std::size_t> component(boost::num_vertices(graph));
  boost::strong_components(graph, component.data());
  std::map<std::size_t, std::vector<NodeId>> members;
  for (NodeId id = 0; id < plan.nodes.size(); ++id) {
    if (component[start_of(id)] == component[end_of(id)]) {
      members[component[end_of(id)]].push_back(id);
    }
  }
  const auto cycles = std::views::values(members);
  return {cycles.begin(), cycles.end()};
}

std::vector<int> depths(const Plan& plan) {
  const Graph graph = graph_of(plan);
  std::vector<std::size_t> last_first;
  boost::topological_sort(graph, std::back_inserter(last_first));
  std::vector<int> of_vertex(last_first.size());
  for (const std::size_t vertex : std::views::reverse(last_first)) {
    for (const std::size_t next : boost::make_iterator_range(adjacent_vertices(vertex, graph))) {
      of_vertex[next] = std::max(of_vertex[next], of_vertex[vertex] + 1);
    }
  }
  std::vector<int> of_node(plan.nodes.size());
  for (NodeId id = 0; id < plan.nodes.size(); ++id) of_node[id] = of_vertex[start_of(id)];
  return of_node;
}

std::set<std::string> steps_from(const Plan& plan, const std::set<std::string>& names) {
  Graph graph = graph_of(plan);
  for (NodeId id = 0; id < plan.nodes.size(); ++id) {  // A loop's next round follows its last.
    if (plan.nodes[id].kind == NodeKind::loop) boost::add_edge(end_of(id), start_of(id), graph);
  }
  std::vector<boost::default_color_type> colours(boost::num_vertices(graph));
  for (const std::string& name : names) {
    boost::depth_first_visit(graph, start_of(plan.step_ids.at(name)), boost::default_dfs_visitor(),
                             colours.data());
  }
  std::set<std::string> steps;
  for (const auto& [name, id] : plan.step_ids) {
    if (colours[start_of(id)] != boost::white_color) steps.insert(name);
  }
  return steps;
}

// In topological order, a step precedes all later ones if each of those has a predecessor that is
// no earlier than it. The same holds the other way round.
std::set<std::string> solitary_steps(const Plan& plan) {
  const Graph graph = graph_of(plan);
  std::vector<std::size_t> last_first;
  boost::topological_sort(graph, std::back_inserter(last_first));
  const auto successors = [&](std::size_t vertex) {
    return boost::make_iterator_range(adjacent_vertices(vertex, graph));
  };

  // By vertex. Steps are ranked from 1, and other vertices have the rank 0.
  std::vector<std::size_t> rank(last_first.size());
  std::vector<std::size_t> last_before(last_first.size());
  std::vector<std::size_t> first_after(last_first.size(), SIZE_MAX);
  std::vector<std::size_t> steps;
  for (const std::size_t vertex : std::views::reverse(last_first)) {
    if (vertex % 2 == 0 && plan.nodes[vertex / 2].is_step()) {
      steps.push_back(vertex);
      rank[vertex] = steps.size();
    }
    for (const std::size_t next : successors(vertex))
      last_before[next] = std::max({last_before[next], last_before[vertex], rank[vertex]});
  }
  for (const std::size_t vertex : last_first) {
    for (const std::size_t next : successors(vertex))
      first_after[vertex] =
          std::min(first_after[vertex], rank[next] > 0 ? rank[next] : first_after[next]);
  }

  std::set<std::string> solitary;
  for (std::size_t bound = 0; const std::size_t vertex : steps) {
    const Plan::Node& step = plan.nodes[vertex / 2];
    if (bound <= rank[vertex] && plan.indexed_scopes(step).empty()) solitary.insert(step.name);
    bound = std::max(bound, first_after[vertex]);
  }
  for (std::size_t bound = SIZE_MAX; const std::size_t vertex : std::views::reverse(steps)) {
    if (bound < rank[vertex]) solitary.erase(plan.nodes[vertex / 2].name);
    bound = std::min(bound, last_before[vertex]);
  }
  return solitary;
}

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
