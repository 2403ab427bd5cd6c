#include "core/tuning/tried_points.hpp"

#include <algorithm>

namespace flowrun {
namespace {

/// More than any study has trials, and little enough to be added up.
constexpr std::int64_t endless = std::int64_t{1} << 32;

}  // namespace

auto& TriedPoints::node_at(auto& root, Path path) {
  auto* node = &root;
  for (const Suggestion& step : path) node = &node->children.at(step.value);
  return *node;
}

void TriedPoints::count(Node& node, Path path, int change) {
  if (path.empty()) {
    node.open_trials += change;
  } else {
    const auto& [name, domain, value] = path.front();
    node.values = static_cast<std::int64_t>(
        std::min<std::uint64_t>(domain.size().value_or(endless), endless));
    const auto [entry, is_new] = node.children.try_emplace(value);
    Node& child = entry->second;
    if (!is_new) node.room_in_children -= child.room;
    count(child, path.subspan(1), change);
    node.room_in_children += child.room;
    child.room > 0 ? void(node.roomy.insert(value)) : void(node.roomy.erase(value));
  }
  const std::int64_t unvisited = node.values - std::ssize(node.children);
  node.room =
      std::clamp<std::int64_t>(unvisited + node.room_in_children - node.open_trials, 0, endless);
}

bool TriedPoints::is_exhausted(Path path, const Scalar& value) const {
  const Node& node = node_at(root_, path);
  return node.children.contains(value) && !node.roomy.contains(value);
}

std::optional<Scalar> TriedPoints::first_untried(Path path, const Domain& domain) {
  Node& node = node_at(root_, path);
  const std::uint64_t size = *domain.size();
  while (node.next_index < size && node.children.contains(domain.at(node.next_index)))
    ++node.next_index;
  std::optional<Scalar> first;
  if (node.next_index < size) first = domain.at(node.next_index);
  for (const Scalar& value : node.roomy) {
    const auto position = domain.position_of(value);
    if (position && (!first || position < domain.position_of(*first))) first = value;
  }
  return first;
}

}  // namespace flowrun
