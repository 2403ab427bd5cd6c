#pragma once

#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <span>

#include <flowrun/domain.hpp>

#include "model/records.hpp"

namespace flowrun {

/// A trial as samplers and pruners see it. Lower is better, whatever the study's direction.
struct TrialState {
  Status status = Status::pending;
  /// In the order in which the trial asked for them.
  std::vector<Suggestion> suggestions{};
  /// The reported losses, by step.
  std::map<std::int64_t, double> reports{};
  /// Set once the trial has succeeded.
  double loss = std::numeric_limits<double>::quiet_NaN();

  bool is_open() const { return status == Status::pending || status == Status::running; }

  const Suggestion* find(std::string_view name) const {
    for (const Suggestion& suggestion : suggestions) {
      if (suggestion.name == name) return &suggestion;
    }
    return nullptr;
  }
};

/// All of a study's trials, by number.
using History = std::span<const TrialState>;

/// Makes NaN comparable, as the worst there is.
inline double nan_as_worst(double loss) {
  return std::isnan(loss) ? std::numeric_limits<double>::infinity() : loss;
}

// Which points have been tried. Nobody declares the space, so it is known only from the trials:
// their suggestions are paths in a tree, and a path that no trial has gone beyond is a point.

/// Whether one more trial is sure of a new point, after each open trial has taken one.
bool has_untried_point(History history);

/// The values of its next suggestion with which `trial` could only repeat a point.
std::set<Scalar> exhausted_values(History history, const TrialState& trial);

/// Whether to stop `trial`, which is one of `history` and has made at least `min_reports` reports.
using Pruner = bool (*)(History history, const TrialState& trial, std::size_t min_reports);

/// Prunes a trial whose best report is worse than the median of the finished trials' reports at its
/// last step. It prunes nothing until five trials have finished.
bool prune_below_median(History history, const TrialState& trial, std::size_t min_reports);

/// Successive halving without waiting: after `min_reports` reports, and again after 3, 9, ... times
/// as many, prunes a trial that is not in the best third of the trials that have come as far.
bool prune_by_halving(History history, const TrialState& trial, std::size_t min_reports);

bool prune_nothing(History history, const TrialState& trial, std::size_t min_reports);

}  // namespace flowrun
