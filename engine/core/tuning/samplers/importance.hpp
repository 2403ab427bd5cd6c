#pragma once

#include "core/tuning/history.hpp"

namespace flowrun {

struct Importance {
  std::string hyperparameter;
  /// For each objective. Over all hyperparameters they add up to 1, or to 0 if the score never
  /// varies.
  std::vector<double> shares;
};

/// How much each score changes when one hyperparameter alone is drawn anew: Sobol's total effect,
/// on a Gaussian process of the trials. The most important comes first. Empty if too few have a
/// result.
std::vector<Importance> importances(std::span<const TrialState> trials, const Goals& goals);

}  // namespace flowrun
