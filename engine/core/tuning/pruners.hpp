#pragma once

#include "core/tuning/history.hpp"

namespace flowrun {

/// Whether to stop `trial`, which is one of `history` and has made at least `min_reports` reports.
using Pruner = bool (*)(History history, const TrialState& trial, std::size_t min_reports);

/// Once five trials have finished: if its best report is worse than the median of theirs at its
/// last step.
bool prune_below_median(History history, const TrialState& trial, std::size_t min_reports);

/// Successive halving without waiting: after `min_reports` reports, and again after 3, 9, ... times
/// as many, if it is not in the best third of the trials that have come as far.
bool prune_by_halving(History history, const TrialState& trial, std::size_t min_reports);

bool prune_nothing(History history, const TrialState& trial, std::size_t min_reports);

}  // namespace flowrun
