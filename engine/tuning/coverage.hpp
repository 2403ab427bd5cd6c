#pragma once

#include <set>

#include "tuning/history.hpp"

// Which points have been tried. Nobody declares the space, so it is known only from the trials:
// their suggestions are paths in a tree, and a path that no trial has gone beyond is a point.

namespace flowrun {

/// Whether one more trial is sure of a new point, after each open one has had its own.
bool has_untried_point(History history);

/// The values of its next suggestion with which `trial` could only repeat a point.
std::set<Scalar> exhausted_values(History history, const TrialState& trial);

}  // namespace flowrun
