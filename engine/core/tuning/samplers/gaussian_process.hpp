#pragma once

#include <Eigen/Cholesky>

#include "core/tuning/samplers/space.hpp"

namespace flowrun {

/// Evens out values of which the worst may be far worse than the rest: linear near the least, and
/// logarithmic from `knee` above it.
struct Warp {
  double least = 0;
  double knee = 1;

  double operator()(double value) const {
    const double above = (value - least) / knee;
    return above > 0 ? std::log1p(above) : above;
  }
};

/// A model of one value over a space, with a Matérn 5/2 kernel. A length for each axis, the noise,
/// the mean, the variance and the warp are all those that make the observations likeliest.
class GaussianProcess {
 public:
  /// A normal distribution of the warped value.
  struct Belief {
    double mean = 0;
    double deviation = 0;
  };

  /// `positions` has a row for each value, and at least two. The space must outlive the model.
  GaussianProcess(const Space& space, Matrix positions, const Vector& values);

  /// Takes it that these positions, which are still being tried, will give what it expects.
  void anticipate(const Matrix& positions);

  const Warp& warp() const { return warp_; }
  double mean_at(const Vector& position) const;
  /// One for each row.
  std::vector<Belief> beliefs_at(const Matrix& positions) const;
  /// Also gives the gradients of the mean and the deviation, as two columns.
  Belief belief_at(const Vector& position, Eigen::MatrixX2d& gradients) const;

 private:
  Eigen::ArrayXd squared_distances(const Vector& position) const;
  void factorize();

  const Space* space_;
  Matrix positions_;
  /// For each axis, the inverse of the square of its length.
  Vector relevance_;
  /// As a share of the variance.
  double noise_ = 0;
  double mean_ = 0;
  double variance_ = 0;
  Warp warp_;
  /// The warped values, less the mean.
  Vector residuals_;
  Eigen::LLT<Matrix> cholesky_;
  Vector weights_;
};

}  // namespace flowrun
