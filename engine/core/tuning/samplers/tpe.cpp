#include "core/tuning/samplers/tpe.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

namespace flowrun {
namespace {

// A kernel's standard deviation, as a share of its axis.
constexpr double least_width = 0.03;
constexpr double most_width = 0.5;

/// Scales the terms so that the largest is 1, and gives its logarithm.
double exponentiate(std::vector<double>& log_terms) {
  const double largest = std::ranges::max(log_terms);
  for (double& term : log_terms) term = term < largest - 30 ? 0 : std::exp(term - largest);
  return largest;
}

constexpr std::size_t candidate_count = 12;
constexpr double good_share = 0.1;
constexpr std::size_t most_good_trials = 25;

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

/// The hyperparameters that are modelled together: the one asked for, and all that always come with
/// it. In a conditional space each branch thus has a model of its own.
struct Axes {
  std::vector<std::string_view> names;
  std::vector<Domain> domains;

  Axes(const TrialState& trial, std::string_view name, const Domain& domain, const Trials& peers)
      : names{name}, domains{domain} {
    for (const Suggestion& other : peers.front()->suggestions) {
      const auto lacks_it = [&](const TrialState* peer) {
        return peer->has_result() && !peer->find(other.name);
      };
      if (other.name == name || std::ranges::any_of(peers, lacks_it)) continue;
      const Suggestion* own = trial.find(other.name);
      names.push_back(other.name);
      domains.push_back(own ? own->domain : other.domain);
    }
  }

  Positions positions_of(const TrialState& trial) const {
    Positions positions(names.size());
    for (std::size_t axis = 0; axis < names.size(); ++axis) {
      if (const Suggestion* found = trial.find(names[axis]))
        positions[axis] = domains[axis].position_of(found->value);
    }
    return positions;
  }
};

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
  double position = kernel.centre;
  if (kernel.is_uniform) {
    position = uniform(random);
  } else if (domain.kind == Domain::Kind::choice) {
    if (uniform(random) < kernel.width) position = uniform(random);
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

}  // namespace

std::vector<Scalar> propose_by_tpe(const Trials& ranked, const TrialState& trial,
                                   std::string_view name, const Domain& domain, Random& random) {
  Trials peers;
  std::ranges::copy_if(ranked, std::back_inserter(peers), [&](const TrialState* other) {
    const Suggestion* theirs = other->find(name);
    return theirs && domain.position_of(theirs->value);
  });
  const auto results = std::ranges::count_if(peers, &TrialState::has_result);
  if (results == 0) return {};

  const Axes axes(trial, name, domain, peers);
  const std::size_t good_count =
      std::min(most_good_trials,
               static_cast<std::size_t>(std::ceil(good_share * static_cast<double>(results))));
  std::vector<ParzenEstimator::Observation> observations;
  observations.reserve(peers.size());
  for (const TrialState* peer : peers) observations.push_back({axes.positions_of(*peer)});
  for (std::size_t rank = 0; rank < good_count; ++rank)  // The best weigh most; the mean is 1.
    observations[rank].weight =
        2 - (static_cast<double>((2 * rank) + 1) / static_cast<double>(good_count));
  const ParzenEstimator good(axes.domains, std::span(observations).first(good_count));
  const ParzenEstimator bad(axes.domains, std::span(observations).subspan(good_count));

  // Candidates are whole points, so a value is judged with the best that could follow it.
  std::multimap<double, Scalar, std::greater<>> by_promise;
  for (const Positions& point : good.sample(axes.positions_of(trial), candidate_count, random))
    by_promise.emplace(good.log_density(point) - bad.log_density(point),
                       domain.value_at(*point[0]));
  const auto values = std::views::values(by_promise);
  return {values.begin(), values.end()};
}

}  // namespace flowrun
