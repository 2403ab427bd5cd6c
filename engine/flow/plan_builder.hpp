#pragma once

#include <map>

#include <flowrun/flow.hpp>

#include "model/plan.hpp"

namespace flowrun {

/// A plan together with the code that it leaves out.
struct WiredFlow {
  Plan plan;
  std::map<std::string, detail::StepBody> steps;
  std::map<std::string, detail::ParameterParser> parsers;
};

WiredFlow wire_flow(const std::string& name, const std::function<void(Flow&)>& wire);

}  // namespace flowrun
