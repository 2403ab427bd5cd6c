#include "model/graph.hpp"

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

}  // namespace flowrun
