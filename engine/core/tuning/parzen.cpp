#include "core/tuning/parzen.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace flowrun {
namespace {

// A kernel's standard deviation, as a share of its axis.
constexpr double least_width = 0.03;
constexpr double most_width = 0.5;

double normal_share_below(double deviations) {
  if (std::abs(deviations) > 5) return deviations > 0 ? 1 : 0;
  return std::erfc(-deviations / std::numbers::sqrt2) / 2;
}

/// Scales the terms so that the largest is 1, and gives its logarithm.
double exponentiate(std::vector<double>& log_terms) {
  const double largest = std::ranges::max(log_terms);
  for (double& term : log_terms) term = term < largest - 30 ? 0 : std::exp(term - largest);
  return largest;
}

}  // namespace

ParzenEstimator::ParzenEstimator(std::span<const Domain> axes,
                                 std::span<const Observation> observations)
    : axes_(axes), kernels_(axes.size(), std::vector<Kernel>(observations.size() + 1)) {
  double total = 1;
  for (const Observation& observation : observations) total += observation.weight;
  for (const Observation& observation : observations)
    log_weights_.push_back(std::log(observation.weight / total));
  log_weights_.push_back(-std::log(total));
  for (std::size_t axis = 0; axis < axes.size(); ++axis) fit_axis(axis, observations);
}

void ParzenEstimator::fit_axis(std::size_t axis, std::span<const Observation> observations) {
  std::vector<std::pair<double, std::size_t>> sorted;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    if (const auto position = observations[i].positions[axis]) sorted.emplace_back(*position, i);
  }
  std::ranges::sort(sorted);
  const auto count = static_cast<double>(sorted.size());
  const auto cells = static_cast<double>(axes_[axis].size().value_or(UINT64_MAX));
  const double narrowest = std::max({least_width, std::pow(count + 1, -2), 1 / cells});

  for (std::size_t rank = 0; rank < sorted.size(); ++rank) {
    const auto [centre, index] = sorted[rank];
    Kernel& kernel = kernels_[axis][index] = {.is_uniform = false, .centre = centre};
    if (axes_[axis].kind == Domain::Kind::choice) {
      kernel.width = cells / (count + cells);
      kernel.log_floor = std::log(kernel.width);
      kernel.log_peak = std::log(kernel.width + ((1 - kernel.width) * cells));
      continue;
    }
    // As wide as the larger gap to a neighbour, so that kernels narrow where points gather.
    const double below = rank > 0 ? centre - sorted[rank - 1].first : 0;
    const double above = rank + 1 < sorted.size() ? sorted[rank + 1].first - centre : 0;
    kernel.width = std::max(std::min(most_width, std::max(below, above)), narrowest);
    const double inside = normal_share_below((1 - centre) / kernel.width) -
                          normal_share_below(-centre / kernel.width);
    kernel.log_peak = -std::log(inside * kernel.width * std::sqrt(2 * std::numbers::pi));
  }
}

std::vector<double> ParzenEstimator::log_terms(const Positions& point) const {
  std::vector<double> terms = log_weights_;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (!point[axis]) continue;
    const bool is_choice = axes_[axis].kind == Domain::Kind::choice;
    for (std::size_t i = 0; i < terms.size(); ++i) {
      const Kernel& kernel = kernels_[axis][i];
      if (kernel.is_uniform) continue;
      const double distance = (*point[axis] - kernel.centre) / kernel.width;
      if (is_choice) {
        terms[i] += distance == 0 ? kernel.log_peak : kernel.log_floor;
      } else {
        terms[i] += kernel.log_peak - (distance * distance / 2);
      }
    }
  }
  return terms;
}

double ParzenEstimator::log_density(const Positions& point) const {
  std::vector<double> terms = log_terms(point);
  const double scale = exponentiate(terms);
  return scale + std::log(std::reduce(terms.begin(), terms.end()));
}

double ParzenEstimator::draw(std::size_t axis, const Kernel& kernel, Random& random) const {
  const Domain& domain = axes_[axis];
  std::uniform_real_distribution<> anywhere;
  double position = kernel.centre;
  if (kernel.is_uniform) {
    position = anywhere(random);
  } else if (domain.kind == Domain::Kind::choice) {
    if (anywhere(random) < kernel.width) position = anywhere(random);
  } else {
    std::normal_distribution<> near(kernel.centre, kernel.width);
    do {
      position = near(random);
    } while (position < 0 || position > 1);
  }
  return domain.position_of(domain.value_at(position)).value_or(position);
}

std::vector<Positions> ParzenEstimator::sample(const Positions& given, std::size_t count,
                                               Random& random) const {
  std::vector<double> chances = log_terms(given);
  exponentiate(chances);
  std::discrete_distribution<std::size_t> pick(chances.begin(), chances.end());
  std::vector<Positions> points(count, given);
  for (Positions& point : points) {
    const std::size_t kernel = pick(random);
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      if (!point[axis]) point[axis] = draw(axis, kernels_[axis][kernel], random);
    }
  }
  return points;
}

}  // namespace flowrun
