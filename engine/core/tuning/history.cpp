#include "core/tuning/history.hpp"

#include <algorithm>

namespace flowrun {
namespace {

/// Trials whose first `depth` suggestions are the same.
using Node = std::vector<const TrialState*>;

std::map<Scalar, Node> children_of(const Node& node, std::size_t depth) {
  std::map<Scalar, Node> children;
  for (const TrialState* trial : node) {
    if (trial->suggestions.size() > depth)
      children[trial->suggestions[depth].value].push_back(trial);
  }
  return children;
}

/// At least so many more trials can pass through the node to a new point.
double room_in(const Node& node, std::size_t depth) {
  const auto goes_on = [&](const TrialState* trial) { return trial->suggestions.size() > depth; };
  const auto deeper = std::ranges::find_if(node, goes_on);
  if (deeper == node.end()) return node.empty() ? 1 : 0;
  const auto size = (*deeper)->suggestions[depth].domain.size();
  if (!size) return std::numeric_limits<double>::infinity();

  auto room = static_cast<double>(*size);
  for (const auto& [value, child] : children_of(node, depth)) room += room_in(child, depth + 1) - 1;
  for (const TrialState* trial : node) room -= trial->is_open() && !goes_on(trial) ? 1 : 0;
  return std::max(room, 0.0);
}

Node node_after(History history, const std::vector<Suggestion>& path) {
  Node node;
  for (const TrialState& trial : history) {
    const auto [end, ignored] =
        std::ranges::mismatch(path, trial.suggestions, {}, &Suggestion::value, &Suggestion::value);
    if (end == path.end()) node.push_back(&trial);
  }
  return node;
}

}  // namespace

bool has_untried_point(History history) { return room_in(node_after(history, {}), 0) > 0; }

std::set<Scalar> exhausted_values(History history, const TrialState& trial) {
  const std::size_t depth = trial.suggestions.size();
  std::set<Scalar> values;
  for (const auto& [value, child] : children_of(node_after(history, trial.suggestions), depth)) {
    if (room_in(child, depth + 1) == 0) values.insert(value);
  }
  return values;
}

}  // namespace flowrun
