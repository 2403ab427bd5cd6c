#include "core/tuning/samplers/cma_es.hpp"

#include <Eigen/Eigenvalues>

namespace flowrun {
namespace {

constexpr double wide_step = 0.2;
constexpr Index largest_population = 256;

Matrix positions_of(const Space& space, const Trials& trials, Index most) {
  Matrix positions(space.size(), most);
  Index count = 0;
  for (const TrialState* trial : trials) {
    if (const auto position = space.position_of(*trial); position && count < most)
      positions.col(count++) = *position;
  }
  return positions.leftCols(count);
}

}  // namespace

CmaEs::CmaEs(Space space, const Trials& ranked, std::uint64_t seed)
    : space_(std::move(space)), restarts_(seed) {
  const Index axes = space_.size();
  // The warm start of Nomura and others: the spread of the best tenth, and a little more.
  const Matrix best = positions_of(space_, ranked, std::max<Index>(std::ssize(ranked) / 10, 3));
  const Vector mean = best.cols() > 0 ? Vector(best.rowwise().mean()) : Vector::Constant(axes, 0.5);
  const Matrix offsets = best.colwise() - mean;
  Matrix covariance = offsets * offsets.transpose();
  covariance.diagonal().array() += wide_step * wide_step;
  covariance /= std::max(static_cast<double>(best.cols()), 1.0);
  const double step = std::sqrt(covariance.diagonal().mean());
  start(4 + static_cast<Index>(3 * std::log(axes)), mean, step, covariance / (step * step));
}

void CmaEs::start(Index population, Vector mean, double step, Matrix covariance) {
  population_ = population;
  const Index parents = population / 2;
  weights_ = std::log(static_cast<double>(population + 1) / 2) -
             Eigen::ArrayXd::LinSpaced(parents, 1, static_cast<double>(parents)).log();
  weights_ /= weights_.sum();
  mean_ = std::move(mean);
  step_ = step;
  covariance_ = std::move(covariance);
  step_path_ = covariance_path_ = Vector::Zero(space_.size());
  age_ = stale_ = 0;
  record_ = nullptr;
  decompose();
}

void CmaEs::decompose() {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(covariance_);
  const Vector lengths =
      solver.eigenvalues().cwiseMax(1e-14 * solver.eigenvalues().maxCoeff()).cwiseSqrt();
  root_ = solver.eigenvectors() * lengths.asDiagonal() * solver.eigenvectors().transpose();
  inverse_root_ = solver.eigenvectors() * lengths.cwiseInverse().asDiagonal() *
                  solver.eigenvectors().transpose();
}

void CmaEs::learn(const TrialState& trial) {
  if (trial.suggestions.empty() || !space_.position_of(trial)) return;
  generation_.push_back(&trial);
  if (std::ssize(generation_) < population_) return;
  const Trials ranked = best_first(std::exchange(generation_, {}));
  evolve(positions_of(space_, ranked, weights_.size()));

  const bool is_record = !record_ || best_first({record_, ranked[0]})[0] != record_;
  if (is_record) record_ = ranked[0];
  stale_ = is_record ? 0 : stale_ + 1;
  const Index axes = space_.size();
  if (stale_ < 20 + (30 * axes / population_) && step_ * root_.norm() > 1e-10) return;
  start(std::min(2 * population_, largest_population),
        Vector::NullaryExpr(axes, [&] { return 0.2 + (0.6 * uniform(restarts_)); }), wide_step,
        Matrix::Identity(axes, axes));
}

void CmaEs::evolve(const Matrix& best_first) {
  const auto n = static_cast<double>(space_.size());
  const double parents = 1 / weights_.squaredNorm();
  const double step_rate = (parents + 2) / (n + parents + 5);
  const double damping =
      1 + step_rate + (2 * std::max(0.0, std::sqrt((parents - 1) / (n + 1)) - 1));
  const double path_rate = (4 + (parents / n)) / (n + 4 + (2 * parents / n));
  const double rank_one = 2 / (std::pow(n + 1.3, 2) + parents);
  const double rank_many =
      std::min(1 - rank_one, 2 * (parents - 1.75 + (1 / parents)) / (std::pow(n + 2, 2) + parents));
  const double usual_norm = std::sqrt(n) * (1 - (1 / (4 * n)) + (1 / (21 * n * n)));

  // A trial need not come from this distribution, so a move that it could not have made is cut
  // short.
  Matrix moves = (best_first.colwise() - mean_) / step_;
  for (auto move : moves.colwise())
    move *= std::min(1.0, (std::sqrt(n) + (2 * n / (n + 2))) / (inverse_root_ * move).norm());
  const Vector shift = moves * weights_;
  mean_ += step_ * shift;

  step_path_ = ((1 - step_rate) * step_path_) +
               (std::sqrt(step_rate * (2 - step_rate) * parents) * (inverse_root_ * shift));
  const double settled = std::sqrt(1 - std::pow(1 - step_rate, 2 * ++age_));
  const bool is_rushing = step_path_.norm() / settled > (1.4 + (2 / (n + 1))) * usual_norm;
  const double path_share = path_rate * (2 - path_rate);
  covariance_path_ = ((1 - path_rate) * covariance_path_) +
                     ((is_rushing ? 0 : std::sqrt(path_share * parents)) * shift);
  covariance_ *= 1 - rank_one - rank_many + (is_rushing ? rank_one * path_share : 0);
  covariance_ += rank_one * covariance_path_ * covariance_path_.transpose();
  covariance_ += rank_many * moves * weights_.asDiagonal() * moves.transpose();
  step_ *= std::exp(std::min(1.0, step_rate / damping * ((step_path_.norm() / usual_norm) - 1)));
  decompose();
}

Point CmaEs::draw(Random& random) const {
  const Vector noise = Vector::NullaryExpr(space_.size(), [&] { return normal(random); });
  Vector position = mean_ + (step_ * (root_ * noise));
  for (Index axis = 0; axis < space_.size(); ++axis) {
    // Else a whole number would be stuck, once the spread is less than its step.
    if (const auto size = space_[axis].domain.size())
      position[axis] += 0.3 * normal(random) / static_cast<double>(*size);
  }
  return space_.point_at(space_.snapped(position));
}

}  // namespace flowrun
