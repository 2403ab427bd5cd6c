#pragma once

#include "core/tuning/history.hpp"
#include "runtime/run_spec.hpp"
#include "store/finder.hpp"

// What a study takes from those of earlier runs.

namespace flowrun {

/// A stored trial without its reports, as a study with these goals sees it. Throws `UsageError` if
/// the goals name a result that it lacks.
TrialState state_of(const TaskRecord& trial, const Goals& goals, const ArtifactStore& store);
void load_reports(TrialState& state, const TaskRecord& trial, Catalog& catalog);

/// Checks the settings together, and makes final those whose meaning would change with time. A
/// study with no sampler gets the one that it had in the `resumed` plan, or else "auto", and
/// `start_from` gets runs' numbers.
void pin_study_settings(RunSpec& spec, const Plan& resumed, Finder& finder, ArtifactStore& store);

/// The trials that have a result, of the studies at these pinned addresses. Throws `UsageError`.
std::vector<TrialState> borrow_trials(const std::vector<std::string>& addresses, const Goals& goals,
                                      Catalog& catalog, const ArtifactStore& store);

}  // namespace flowrun
