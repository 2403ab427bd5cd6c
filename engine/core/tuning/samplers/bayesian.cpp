#include "core/tuning/samplers/bayesian.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "core/tuning/samplers/descent.hpp"
#include "core/tuning/samplers/gaussian_process.hpp"

namespace flowrun {
namespace {

using Belief = GaussianProcess::Belief;

/// Bounds the work for a large front in many objectives. Its further points are then passed over.
constexpr std::size_t most_boxes = 300;

constexpr double share_of_local_turns = 0.6;
constexpr Index most_neighbours = 80;
/// How far a local turn may go, as a share of the way to its farthest neighbour.
constexpr double local_reach = 0.6;

/// Added to a normal tail, it keeps a slope where that has vanished.
double heavy_tail(double deviations) { return 1e-12 / (1 + (deviations * deviations)); }

/// How far the value is expected to fall short of `bound`, where being above it counts as 0.
double expected_gain(const Belief& belief, double bound) {
  if (bound == -HUGE_VAL) return 0;
  const double z = (bound - belief.mean) / belief.deviation;
  const double density = std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
  return belief.deviation * (density + (z * normal_share_below(z)) + heavy_tail(z));
}

/// Takes out of the boxes all that the point dominates. They stay disjoint.
void carve(std::vector<Box>& boxes, const Vector& point) {
  std::vector<Box> rest;
  for (Box& box : boxes) {
    if ((box.high.array() <= point.array()).any()) {
      rest.push_back(std::move(box));
      continue;
    }
    for (Index axis = 0; axis < point.size(); ++axis) {
      if (box.low[axis] >= point[axis]) continue;
      rest.emplace_back(box).high[axis] = point[axis];
      box.low[axis] = point[axis];
    }
  }
  boxes = std::move(rest);
}

/// The logarithm of the improvement that models of some of the observations expect.
class Promise {
 public:
  Promise(const Space& space, const Observations& seen, const std::vector<Index>& modelled,
          const Matrix& pending, Index objectives)
      : objectives_(static_cast<std::size_t>(objectives)) {
    for (Index column = 0; column < seen.values.cols(); ++column) {
      models_
          .emplace_back(space, seen.positions(modelled, Eigen::indexing::all),
                        seen.values(modelled, column))
          .anticipate(pending);
    }
    if (seen.has_feasible) find_gaps(seen, pending);
  }

  /// One for each row.
  Vector at(const Matrix& positions) const {
    std::vector<std::vector<Belief>> beliefs(static_cast<std::size_t>(positions.rows()));
    for (const GaussianProcess& model : models_) {
      for (auto row = beliefs.begin(); const Belief& belief : model.beliefs_at(positions))
        row++->push_back(belief);
    }
    Vector promises(positions.rows());
    std::ranges::transform(beliefs, promises.begin(), [&](const auto& each) { return of(each); });
    return promises;
  }

  double at(const Vector& position, Vector& gradient) const {
    std::vector<Belief> beliefs(models_.size());
    std::vector<Eigen::MatrixX2d> gradients(models_.size());
    for (std::size_t i = 0; i < models_.size(); ++i)
      beliefs[i] = models_[i].belief_at(position, gradients[i]);
    const double promise = of(beliefs);
    gradient.setZero();
    for (std::size_t i = 0; i < beliefs.size(); ++i) {
      const double nudge = 1e-4 * beliefs[i].deviation;
      for (Index part = 0; double* moment : {&beliefs[i].mean, &beliefs[i].deviation}) {
        const double before = std::exchange(*moment, *moment + nudge);
        gradient += gradients[i].col(part++) * ((of(beliefs) - promise) / nudge);
        *moment = before;
      }
    }
    return promise;
  }

 private:
  Vector warped(Vector losses) const {
    for (std::size_t i = 0; double& loss : losses) loss = models_[i++].warp()(loss);
    return losses;
  }

  /// Finds the boxes in which a point would be an improvement.
  void find_gaps(const Observations& seen, const Matrix& pending) {
    const auto losses = seen.values.leftCols(static_cast<Index>(objectives_));
    const Matrix front = losses(seen.best, Eigen::indexing::all);
    // The volume is measured up to a point somewhat beyond the front, so that its ends can grow.
    Vector reference = front.colwise().maxCoeff();
    for (Index i = 0; i < reference.size(); ++i) {
      const double median = median_of({losses.col(i).begin(), losses.col(i).end()});
      const double least = front.col(i).minCoeff();
      reference[i] += (0.5 * (reference[i] - least)) + (0.1 * std::abs(median - least)) +
                      (1e-6 * models_[static_cast<std::size_t>(i)].warp().knee);
    }
    gaps_ = {{Vector::Constant(reference.size(), -HUGE_VAL), warped(reference)}};
    for (const auto& position : pending.rowwise()) {
      Vector expected(std::ssize(models_));
      for (Index i = 0; const GaussianProcess& model : models_)
        expected[i++] = model.mean_at(position);
      bool is_feasible = true;
      for (std::size_t i = objectives_; i < models_.size(); ++i)
        is_feasible &= expected[static_cast<Index>(i)] <= models_[i].warp()(0);
      if (is_feasible && gaps_.size() < most_boxes) carve(gaps_, expected.head(reference.size()));
    }
    for (const auto& point : front.rowwise()) {
      if (gaps_.size() < most_boxes) carve(gaps_, warped(point));
    }
    // A warp shrinks what is far from the least loss, and a weight undoes that.
    for (const Box& gap : gaps_) weights_.push_back(std::exp(gap.high.cwiseMax(0).sum()));
  }

  double of(const std::vector<Belief>& beliefs) const {
    double gain = gaps_.empty() ? 1 : 0;
    for (std::size_t i = 0; i < gaps_.size(); ++i) {
      double volume = weights_[i];
      for (Index axis = 0; const Belief& belief : std::span(beliefs).first(objectives_)) {
        volume *=
            expected_gain(belief, gaps_[i].high[axis]) - expected_gain(belief, gaps_[i].low[axis]);
        ++axis;
      }
      gain += volume;
    }
    double promise = std::log(std::max(gain, 1e-300));
    for (std::size_t i = objectives_; i < beliefs.size(); ++i) {
      const double z = (models_[i].warp()(0) - beliefs[i].mean) / beliefs[i].deviation;
      promise += std::log(normal_share_below(z) + heavy_tail(z));
    }
    return promise;
  }

  std::size_t objectives_;
  std::vector<GaussianProcess> models_;
  std::vector<Box> gaps_;
  std::vector<double> weights_;
};

/// Looks for the greatest promise in a box: at random, near the best trials, and then uphill.
class Search {
 public:
  Search(const Space& space, const Promise& promise, Box box, Matrix taken, Random& random)
      : space_(&space),
        promise_(&promise),
        box_(std::move(box)),
        taken_(std::move(taken)),
        random_(&random) {}

  Vector from(const Matrix& starts) {
    const Vector extent = box_.high - box_.low;
    consider(64, [&] {
      return Vector(box_.low +
                    extent.unaryExpr([&](double side) { return side * uniform(*random_); }));
    });
    found_.resize(1);
    const std::vector<Found> afar = std::exchange(found_, {});
    consider(64, [&] {
      return near(
          starts.row(static_cast<Index>((*random_)() % static_cast<std::size_t>(starts.rows()))));
    });
    found_.resize(2);
    found_.insert(found_.end(), afar.begin(), afar.end());
    const std::vector<Found> feet = found_;
    std::size_t next = 0;
    consider(std::ssize(feet), [&] { return climbed(feet[next++].position); });
    // No slope leads from one choice or whole number to another.
    for (int round = 0; round < 2 && has_steps(); ++round)
      consider(32, [&, best = found_[0].position] { return near(best); });
    return found_[0].position;
  }

 private:
  struct Found {
    double promise = -HUGE_VAL;
    Vector position;
  };

  bool has_steps() const {
    for (Index axis = 0; axis < space_->size(); ++axis) {
      if ((*space_)[axis].domain.size()) return true;
    }
    return false;
  }

  void consider(Index count, const auto& make) {
    Matrix positions(count, space_->size());
    for (auto row : positions.rowwise()) row = space_->snapped(make());
    const Vector promises = promise_->at(positions);
    for (Index row = 0; row < count; ++row) {
      const bool is_taken =
          (taken_.rowwise() - positions.row(row)).rowwise().squaredNorm().minCoeff() < 1e-24;
      found_.push_back(
          {is_taken || std::isnan(promises[row]) ? -HUGE_VAL : promises[row], positions.row(row)});
    }
    std::ranges::stable_sort(found_, std::greater(), &Found::promise);
  }

  /// Moves along a few axes, by anything from a hundredth of the box to a third of it.
  Vector near(Vector position) {
    const double reach = 0.01 * std::pow(30, uniform(*random_));
    const double chance = std::max(uniform(*random_), 1.5 / static_cast<double>(position.size()));
    for (Index axis = 0; axis < position.size(); ++axis) {
      if (uniform(*random_) > chance) continue;
      const double cell =
          1 / static_cast<double>((*space_)[axis].domain.size().value_or(UINT64_MAX));
      if (!space_->is_choice(axis)) {
        position[axis] +=
            normal(*random_) * std::max(reach * (box_.high[axis] - box_.low[axis]), 0.7 * cell);
      } else if (uniform(*random_) < 0.5) {
        position[axis] = uniform(*random_);
      }
    }
    return position;
  }

  Vector climbed(const Vector& foot) const {
    const Vector extent = (box_.high - box_.low).cwiseMax(1e-12);
    const auto cost = [&](const Vector& shares, Vector& gradient) {
      const double promise = promise_->at(foot + shares.cwiseProduct(extent), gradient);
      gradient = -gradient.cwiseProduct(extent);
      return -promise;
    };
    const Box shares{(box_.low - foot).cwiseMin(0).cwiseQuotient(extent),
                     (box_.high - foot).cwiseMax(0).cwiseQuotient(extent)};
    return foot +
           descend(cost, Vector::Zero(foot.size()), shares, 0.03, 1e-3, 30).cwiseProduct(extent);
  }

  const Space* space_;
  const Promise* promise_;
  Box box_;
  /// The positions that have been tried, or are being tried.
  Matrix taken_;
  Random* random_;
  /// The most promising first.
  std::vector<Found> found_;
};

}  // namespace

Vector most_promising(const Space& space, const Observations& seen, const Matrix& pending,
                      Index objectives, Random& random) {
  const Index axes = space.size();
  const Index count = seen.positions.rows();
  std::vector<Index> modelled(static_cast<std::size_t>(count));
  std::iota(modelled.begin(), modelled.end(), 0);
  Box box{Vector::Zero(axes), Vector::Ones(axes)};
  Matrix starts = seen.positions(seen.best, Eigen::indexing::all);

  // One model cannot be right about both the whole space and the little that is around the best
  // trials. So some turns go to a model of one such neighbourhood.
  const Index neighbours = std::min<Index>(16 + (8 * axes), most_neighbours);
  if (count > neighbours + (neighbours / 5) && uniform(random) < share_of_local_turns) {
    const Vector centre = starts.row(static_cast<Index>(random() % seen.best.size()));
    starts = centre.transpose();
    const Matrix offsets = (seen.positions.rowwise() - centre.transpose()).cwiseAbs();
    const Vector distances = offsets.rowwise().squaredNorm();
    std::ranges::stable_sort(modelled, {}, [&](Index row) { return distances[row]; });
    modelled.resize(static_cast<std::size_t>(neighbours));
    const Vector reach = local_reach * offsets(modelled, Eigen::indexing::all).colwise().maxCoeff();
    box = {box.clamped(centre - reach), box.clamped(centre + reach)};
  }
  const Promise promise(space, seen, modelled, pending, objectives);
  Matrix taken(count + pending.rows(), axes);
  taken << seen.positions, pending;
  return Search(space, promise, std::move(box), std::move(taken), random).from(starts);
}

}  // namespace flowrun
