#pragma once

#include <map>
#include <string>

#include "plan/plan.hpp"

namespace flowrun {

/// A second line for some steps' boxes, by step name.
using Captions = std::map<std::string, std::string>;

// The steps of a valid plan as boxes, its blocks as frames, and its artifacts as arrows.
std::string to_dot(const Plan& plan, const Captions& captions = {});
std::string to_mermaid(const Plan& plan, const Captions& captions = {});

}  // namespace flowrun
