#pragma once

#include <numbers>
#include <random>

#include <Eigen/Core>

#include "core/tuning/history.hpp"

namespace flowrun {

using Random = std::mt19937_64;
using Index = Eigen::Index;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;

inline double uniform(Random& random) { return std::uniform_real_distribution<>()(random); }
inline double normal(Random& random) { return std::normal_distribution<>()(random); }
inline double normal_share_below(double deviations) {
  return std::erfc(-deviations / std::numbers::sqrt2) / 2;
}

/// Some hyperparameters as the axes of a unit cube.
class Space {
 public:
  struct Axis {
    std::string name;
    Domain domain;
  };

  explicit Space(std::vector<Axis> axes) : axes_(std::move(axes)) {}
  /// The hyperparameters that every trial with a result has asked for, with the same range.
  /// Borrowed trials have a say only if there are no others.
  static Space shared_by(const Trials& trials);

  Index size() const { return std::ssize(axes_); }
  const Axis& operator[](Index axis) const { return axes_[static_cast<std::size_t>(axis)]; }
  bool is_choice(Index axis) const { return (*this)[axis].domain.kind == Domain::Kind::choice; }
  Space without_choices() const;
  /// How many of the trial's hyperparameters have several values, and are not among the axes.
  Index others_in(const TrialState& trial) const;

  /// A trial is in the middle of an axis that it lacks. Nothing if a value of it is out of range.
  std::optional<Vector> position_of(const TrialState& trial) const;
  Vector position_of(const Point& point) const;
  Point point_at(const Vector& position) const;
  /// The nearest position that a trial can have.
  Vector snapped(Vector position) const;

 private:
  std::vector<Axis> axes_;
};

/// The trials that have ended, as numbers: a row for each.
struct Observations {
  Matrix positions;
  /// A column for each objective, and then one for each constraint's excess. All are finite. A
  /// pruned trial has what it was heading for, and a failed one the worst.
  Matrix values;
  /// The rows of the trials that no other beats, or else that of the trial that comes closest.
  std::vector<Index> best;
  bool has_feasible = false;

  /// `ranked` has the best trial first.
  Observations(const Space& space, const Trials& ranked, const Goals& goals);
};

}  // namespace flowrun
