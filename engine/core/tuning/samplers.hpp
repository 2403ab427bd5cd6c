#pragma once

#include <optional>
#include <random>
#include <span>
#include <vector>

#include <flowrun/domain.hpp>

#include "core/tuning/history.hpp"

namespace flowrun {

using Random = std::mt19937_64;

/// A position from 0 to 1 along each axis, where it is known.
using Positions = std::vector<std::optional<double>>;

/// A density over several hyperparameters together: one kernel around each observed point, and one
/// that is uniform. Along an axis that a point lacks, its kernel is uniform too.
class ParzenEstimator {
 public:
  struct Observation {
    Positions positions;
    /// The uniform kernel weighs 1.
    double weight = 1;
  };

  ParzenEstimator(std::span<const Domain> axes, std::span<const Observation> observations);

  /// `count` points that agree with `given` wherever that is known.
  std::vector<Positions> sample(const Positions& given, std::size_t count, Random& random) const;
  /// The logarithm of the density, over the axes along which the point is known.
  double log_density(const Positions& point) const;

 private:
  /// Along one axis: a Gaussian cut off at 0 and 1, or a preference for one of the choices.
  struct Kernel {
    bool is_uniform = true;
    double centre = 0;
    /// A standard deviation, or the chance of drawing among all choices.
    double width = 1;
    double log_peak = 0;
    /// The log density of the choices that the kernel does not prefer.
    double log_floor = 0;
  };

  void fit_axis(std::size_t axis, std::span<const Observation> observations);
  std::vector<double> log_terms(const Positions& point) const;
  double draw(std::size_t axis, const Kernel& kernel, Random& random) const;

  std::span<const Domain> axes_;
  std::vector<double> log_weights_;
  /// By axis, then by observation. The uniform kernel is last.
  std::vector<std::vector<Kernel>> kernels_;
};

/// A trial's request for its next hyperparameter.
struct Question {
  History history;
  /// One of `history`.
  const TrialState* trial;
  std::string_view name;
  const Domain* domain;
};

using Sampler = Scalar (*)(const Question&, Random&);

Scalar sample_at_random(const Question& question, Random& random);
/// The first value that leads to an untried point. Throws if the domain is continuous.
Scalar sample_from_grid(const Question& question, Random& random);
/// The tree-structured Parzen estimator.
Scalar sample_by_tpe(const Question& question, Random& random);

}  // namespace flowrun
