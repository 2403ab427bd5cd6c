#pragma once

#include <string>
#include <vector>

#include <flowrun/artifacts/document.hpp>

#include "model/code.hpp"
#include "model/plan.hpp"

namespace flowrun {

/// Every fault in the wiring, in the order of the source. A plan with none can be run.
std::vector<Plan::Mistake> find_mistakes(const Plan& plan);

/// Throws a `UsageError` that lists all faults in the wiring, each with its file and line.
void validate(const Plan& plan);

/// Throws `UsageError` if these parameters, by name, give a study impossible settings.
void check_study_settings(const Plan& plan, const std::map<std::string, Document>& parameters);

/// Throws a `UsageError` unless the lender has the step, with as many inputs and results.
void check_fit(const Plan::Node& step, const Borrowing& borrowing, const Plan& lender);

}  // namespace flowrun
