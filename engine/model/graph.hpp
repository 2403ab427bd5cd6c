#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/plan.hpp"

namespace flowrun {

/// Each group of nodes that wait for one another.
std::vector<std::vector<NodeId>> find_cycles(const Plan& plan);

// These take a plan with no cycle.

/// For each node, the length of the longest chain that leads to it.
std::vector<int> depths(const Plan& plan);
/// The named steps, and every step that can come after one of them.
std::set<std::string> steps_from(const Plan& plan, const std::set<std::string>& names);
/// The steps that never run beside another task.
std::set<std::string> solitary_steps(const Plan& plan);

}  // namespace flowrun
