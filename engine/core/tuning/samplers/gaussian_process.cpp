#include "core/tuning/samplers/gaussian_process.hpp"

#include "core/tuning/samplers/descent.hpp"

namespace flowrun {
namespace {

using Array = Eigen::ArrayXd;

/// The kernel's settings are fitted to so many observations at most, evenly from all.
constexpr Index most_fitted = 100;

// Normal priors on logarithms. A length is relative to the extent of the observations.
constexpr double usual_length = 0.3;
constexpr double length_spread = 1.2;
constexpr double usual_log_noise = -8;
constexpr double noise_spread = 4;

constexpr double least_log_noise = -23;
constexpr double most_log_noise = 2.3;

/// Where the warp may bend, in multiples of the median's distance from the least value.
constexpr std::array knees{1e3, 3.0, 0.2};

Array matern(const Array& squared_distances) {
  const Array r = (5 * squared_distances).sqrt();
  return (1 + r + (r.square() / 3)) * (-r).exp();
}

/// The derivative of `matern` by the squared distance.
Array matern_slope(const Array& squared_distances) {
  const Array r = (5 * squared_distances).sqrt();
  return -5.0 / 6 * (1 + r) * (-r).exp();
}

/// Choices have no order, so all that differ are equally far apart.
Array squared_gaps(const Space& space, Index axis, const Eigen::Ref<const Vector>& others,
                   double own) {
  if (space.is_choice(axis)) return (others.array() != own).cast<double>() * 0.5;
  return (others.array() - own).square();
}

/// The values under one warp.
struct Warped {
  Warp warp;
  Vector values;
  double log_stretch = 0;

  static std::vector<Warped> in_all_ways(const Vector& values, double least, double median) {
    std::vector<Warped> ways;
    for (const double knee : knees) {
      const Warp warp{least, knee * (median - least)};
      const Vector warped = values.unaryExpr(warp);
      ways.push_back({warp, warped,
                      warped.sum() + (std::log(warp.knee) * static_cast<double>(values.size()))});
    }
    return ways;
  }
};

/// The likeliest warp, mean and variance for a given kernel.
struct Profile {
  const Warped* warped = nullptr;
  double mean = 0;
  double variance = 0;
  Vector weights;
  /// The negative log likelihood, less a constant.
  double cost = HUGE_VAL;

  Profile(const Eigen::LLT<Matrix>& kernel, const std::vector<Warped>& ways) {
    const auto count = static_cast<double>(kernel.rows());
    const Vector shares = kernel.solve(Vector::Ones(kernel.rows()));
    const double log_determinant = 2 * kernel.matrixLLT().diagonal().array().log().sum();
    for (const Warped& way : ways) {
      const double its_mean = shares.dot(way.values) / shares.sum();
      const Vector residuals = way.values.array() - its_mean;
      Vector its_weights = kernel.solve(residuals);
      const double its_variance = std::max(residuals.dot(its_weights) / count, 1e-30);
      const double its_cost =
          ((count * std::log(its_variance) + log_determinant) / 2) + way.log_stretch;
      if (warped && its_cost >= cost) continue;
      warped = &way;
      mean = its_mean;
      variance = its_variance;
      weights = std::move(its_weights);
      cost = its_cost;
    }
  }
};

/// The cost of a kernel's settings: the logarithm of each axis's length, and then of the noise.
class Evidence {
 public:
  Evidence(const Space& space, const Matrix& positions, std::vector<Warped> ways, Vector usual)
      : count_(positions.rows()),
        gaps_(count_ * (count_ - 1) / 2, space.size()),
        ways_(std::move(ways)),
        usual_(std::move(usual)) {
    for (Index axis = 0; axis < space.size(); ++axis) {
      for_each_column([&](Index point, Index start, Index below) {
        gaps_.col(axis).segment(start, below) =
            squared_gaps(space, axis, positions.col(axis).tail(below), positions(point, axis));
      });
    }
  }

  double operator()(const Vector& settings, Vector& gradient) const {
    const Index axes = gaps_.cols();
    const Vector relevance = (-2 * settings.head(axes)).array().exp();
    const double noise = std::exp(settings[axes]);
    const Array distances = gaps_ * relevance;
    Array pairs = matern(distances);
    Matrix kernel = Vector::Constant(count_, 1 + noise).asDiagonal();
    for_each_column([&](Index column, Index start, Index below) {
      kernel.col(column).tail(below) = pairs.segment(start, below);
    });
    const Eigen::LLT<Matrix> cholesky(kernel);
    if (cholesky.info() != Eigen::Success) return HUGE_VAL;
    const Profile profile(cholesky, ways_);

    // The cost changes by half the trace of this matrix times the kernel's change.
    Matrix misfit = cholesky.solve(Matrix::Identity(count_, count_));
    misfit -= profile.weights * (profile.weights.transpose() / profile.variance);
    for_each_column([&](Index column, Index start, Index below) {
      pairs.segment(start, below) = misfit.col(column).tail(below);
    });
    const Vector by_distance = pairs * matern_slope(distances);
    gradient.head(axes) = -2 * relevance.cwiseProduct(gaps_.transpose() * by_distance);
    gradient[axes] = misfit.trace() * noise / 2;

    Array spread = Array::Constant(axes + 1, length_spread);
    spread[axes] = noise_spread;
    const Array oddness = (settings - usual_).array() / spread;
    gradient.array() += oddness / spread;
    return profile.cost + (oddness.square().sum() / 2);
  }

 private:
  /// The pairs of observations are the entries below the diagonal, column by column.
  void for_each_column(const auto& visit) const {
    for (Index column = 0, start = 0; column < count_; start += count_ - ++column)
      visit(column, start, count_ - column - 1);
  }

  Index count_;
  /// A row for each pair.
  Matrix gaps_;
  std::vector<Warped> ways_;
  Vector usual_;
};

}  // namespace

GaussianProcess::GaussianProcess(const Space& space, Matrix positions, const Vector& values)
    : space_(&space), positions_(std::move(positions)) {
  const Index axes = space.size();
  const double least = values.minCoeff();
  double median = median_of({values.begin(), values.end()});
  if (median == least)
    median = std::max(values.maxCoeff(), least + std::max(1e-9, std::abs(least) * 1e-9));

  Vector usual = Vector::Constant(axes + 1, usual_log_noise);
  for (Index axis = 0; axis < axes; ++axis) {
    const double extent = positions_.col(axis).maxCoeff() - positions_.col(axis).minCoeff();
    const bool is_telling = !space.is_choice(axis) && extent > 0;
    usual[axis] = std::log(usual_length * std::sqrt(axes) * (is_telling ? extent : 1));
  }
  Box bounds{usual.array() - 5, usual.array() + 6};
  bounds.low[axes] = least_log_noise;
  bounds.high[axes] = most_log_noise;

  std::vector<Index> fitted(static_cast<std::size_t>(std::min(most_fitted, values.size())));
  for (Index i = 0; Index& row : fitted) row = i++ * values.size() / std::ssize(fitted);
  const Evidence evidence(space, positions_(fitted, Eigen::indexing::all),
                          Warped::in_all_ways(values(fitted), least, median), usual);
  const Vector settings = descend(evidence, usual, bounds, 1, 0.02, 30);
  relevance_ = (-2 * settings.head(axes)).array().exp();
  noise_ = std::exp(settings[axes]);

  factorize();
  const std::vector<Warped> ways = Warped::in_all_ways(values, least, median);
  const Profile profile(cholesky_, ways);
  warp_ = profile.warped->warp;
  mean_ = profile.mean;
  variance_ = profile.variance;
  residuals_ = profile.warped->values.array() - mean_;
  weights_ = profile.weights;
}

void GaussianProcess::factorize() {
  Matrix kernel(positions_.rows(), positions_.rows());
  for (Index row = 0; row < positions_.rows(); ++row)
    kernel.col(row) = matern(squared_distances(positions_.row(row)));
  kernel.diagonal().array() += noise_;
  cholesky_.compute(kernel);
}

void GaussianProcess::anticipate(const Matrix& positions) {
  const Index added = positions.rows();
  if (added == 0) return;
  residuals_.conservativeResize(residuals_.size() + added);
  for (Index row = 0; row < added; ++row)
    residuals_.tail(added)[row] = mean_at(positions.row(row)) - mean_;
  positions_.conservativeResize(residuals_.size(), Eigen::NoChange);
  positions_.bottomRows(added) = positions;
  factorize();
  weights_ = cholesky_.solve(residuals_);
}

Array GaussianProcess::squared_distances(const Vector& position) const {
  Array sum = Array::Zero(positions_.rows());
  for (Index axis = 0; axis < position.size(); ++axis)
    sum += relevance_[axis] * squared_gaps(*space_, axis, positions_.col(axis), position[axis]);
  return sum;
}

double GaussianProcess::mean_at(const Vector& position) const {
  return mean_ + matern(squared_distances(position)).matrix().dot(weights_);
}

std::vector<GaussianProcess::Belief> GaussianProcess::beliefs_at(const Matrix& positions) const {
  Matrix likeness(positions_.rows(), positions.rows());
  for (Index row = 0; row < positions.rows(); ++row)
    likeness.col(row) = matern(squared_distances(positions.row(row)));
  const Vector means = likeness.transpose() * weights_;
  cholesky_.matrixL().solveInPlace(likeness);
  std::vector<Belief> beliefs;
  for (Index row = 0; row < positions.rows(); ++row) {
    const double unexplained = std::max(1 - likeness.col(row).squaredNorm(), 1e-14);
    beliefs.push_back({mean_ + means[row], std::sqrt(variance_ * unexplained)});
  }
  return beliefs;
}

GaussianProcess::Belief GaussianProcess::belief_at(const Vector& position,
                                                   Eigen::MatrixX2d& gradients) const {
  const Array distances = squared_distances(position);
  const Vector likeness = matern(distances);
  const Vector solved = cholesky_.solve(likeness);
  const double deviation = std::sqrt(variance_ * std::max(1 - likeness.dot(solved), 1e-14));
  const Array slopes = matern_slope(distances);
  gradients.setZero(position.size(), 2);
  for (Index axis = 0; axis < position.size(); ++axis) {
    if (space_->is_choice(axis)) continue;
    const Vector change =
        2 * relevance_[axis] * slopes * (position[axis] - positions_.col(axis).array());
    gradients.row(axis) << change.dot(weights_), -variance_ * change.dot(solved) / deviation;
  }
  return {mean_ + likeness.dot(weights_), deviation};
}

}  // namespace flowrun
