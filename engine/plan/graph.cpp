#include "plan/graph.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/depth_first_search.hpp>
#include <boost/graph/strong_components.hpp>
#include <boost/graph/topological_sort.hpp>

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

/// For each node, whether its start can be reached from the start of `node`.
std::vector<bool> reached_from(const Graph& graph, std::size_t node) {
  std::vector<boost::default_color_type> colours(boost::num_vertices(graph));
  boost::depth_first_visit(graph, start_of(node), boost::default_dfs_visitor(), colours.data());
  std::vector<bool> reached;
  for (std::size_t id = 0; start_of(id) < colours.size(); ++id) {
    reached.push_back(colours[start_of(id)] != boost::white_color);
  }
  return reached;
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
  std::set<std::string> steps;
  for (NodeId first = 0; first < plan.nodes.size(); ++first) {
    if (!names.contains(plan.nodes[first].name)) continue;
    const std::vector<bool> reached = reached_from(graph, first);
    for (NodeId id = 0; id < plan.nodes.size(); ++id) {
      if (reached[id] && plan.nodes[id].is_step()) steps.insert(plan.nodes[id].name);
    }
  }
  return steps;
}

std::set<std::string> solitary_steps(const Plan& plan) {
  const Graph graph = graph_of(plan);
  std::vector<std::vector<bool>> precedes(plan.nodes.size());
  for (NodeId id = 0; id < plan.nodes.size(); ++id) precedes[id] = reached_from(graph, id);

  std::set<std::string> steps;
  for (NodeId id = 0; id < plan.nodes.size(); ++id) {
    const auto is_ordered_with = [&](std::size_t other) {
      return !plan.nodes[other].is_step() || precedes[id][other] || precedes[other][id];
    };
    const Plan::Node& node = plan.nodes[id];
    if (node.is_step() && plan.indexed_scopes(node).empty() &&
        std::ranges::all_of(std::views::iota(std::size_t{0}, plan.nodes.size()), is_ordered_with)) {
      steps.insert(node.name);
    }
  }
  return steps;
}

}  // namespace flowrun
