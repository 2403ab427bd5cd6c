#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/plan.hpp"

namespace flowrun {

/// Each group of nodes that wait for one another.
std::vector<std::vector<NodeId>> find_cycles(const Plan& plan);

// The functions below take a plan with no cycle.

/// For each node, the length of the longest chain that leads to it.
std::vector<int> depths(const Plan& plan);
/// The named steps, and every step that can come after one of them.
std::set<std::string> steps_from(const Plan& plan, const std::set<std::string>& names);
/// The steps that never run beside another task.
std::set<std::string> solitary_steps(const Plan& plan);

/// For each pair of steps, the artifacts that pass between them.
using Arrows = std::map<std::pair<NodeId, NodeId>, std::set<std::string>>;
Arrows arrows_of(const Plan& plan);

/// What the frame around one body of a block says, such as "foreach learning-rates".
std::string title_of(const Plan& plan, const Plan::Node& block, const Plan::Scope& body);

/// A second line for some steps' boxes, by step name.
using Captions = std::map<std::string, std::string>;

// The steps of a valid plan as boxes, its blocks as frames, and its artifacts as arrows.
std::string to_dot(const Plan& plan, const Captions& captions = {});
std::string to_mermaid(const Plan& plan, const Captions& captions = {});

}  // namespace flowrun
