#pragma once

#include "core/tuning/samplers/space.hpp"

namespace flowrun {

/// The covariance matrix adaptation evolution strategy, as in Hansen's tutorial. It takes trials in
/// whatever order they end, wherever they were, and starts again with twice the population once it
/// has converged.
class CmaEs {
 public:
  /// Starts around the best of the trials, which are `ranked`. The space has no choices.
  CmaEs(Space space, const Trials& ranked, std::uint64_t seed);

  /// Takes a trial that has ended. It must outlive the next generation.
  void learn(const TrialState& trial);
  Point draw(Random& random) const;

 private:
  void start(Index population, Vector mean, double step, Matrix covariance);
  void evolve(const Matrix& best_first);
  void decompose();

  Space space_;
  Random restarts_;
  Trials generation_;
  /// For each of the better half of a generation. They add up to 1.
  Vector weights_;
  Index population_ = 0;
  Vector mean_;
  double step_ = 0;
  Matrix covariance_;
  /// The square root of the covariance, and its inverse.
  Matrix root_;
  Matrix inverse_root_;
  Vector step_path_;
  Vector covariance_path_;
  /// The generations since the start, and since one that had a better trial than all before.
  int age_ = 0;
  int stale_ = 0;
  const TrialState* record_ = nullptr;
};

}  // namespace flowrun
