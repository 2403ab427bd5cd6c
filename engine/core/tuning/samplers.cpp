#include "core/tuning/samplers.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

#include <flowrun/support/error.hpp>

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

constexpr std::ptrdiff_t random_trials = 10;
constexpr std::size_t candidate_count = 12;
constexpr double good_share = 0.1;
constexpr std::size_t most_good_trials = 25;

/// The first value from `start` on, going round, that is not exhausted; if all are, that at
/// `start`.
Scalar next_untried(const Domain& domain, std::uint64_t start, const std::set<Scalar>& exhausted) {
  for (std::uint64_t offset = 0; offset <= exhausted.size(); ++offset) {
    Scalar value = domain.at((start + offset) % *domain.size());
    if (!exhausted.contains(value)) return value;
  }
  return domain.at(start);
}

Scalar untried_at_random(const Question& question, const std::set<Scalar>& exhausted,
                         Random& random) {
  Scalar value = sample_at_random(question, random);
  const auto size = question.domain->size();
  if (!size || !exhausted.contains(value)) return value;
  return next_untried(*question.domain, random() % *size, exhausted);
}

bool has_result(const TrialState& trial) {
  return trial.status == Status::succeeded ||
         (trial.status == Status::pruned && !trial.reports.empty());
}

using Rank = std::tuple<int, double, double>;

/// Finished trials by their loss; then pruned ones, by how far they came and how they stood; then
/// the rest. So a running trial counts as bad, which keeps others away from it.
Rank rank_of(const TrialState& trial) {
  if (!has_result(trial)) return {2, 0, 0};
  if (trial.status == Status::succeeded) return {0, 0, trial.loss};
  const auto [step, loss] = *trial.reports.rbegin();
  return {1, -static_cast<double>(step), nan_as_worst(loss)};
}

/// The other trials that have a value for what is asked, best first.
std::vector<const TrialState*> ranked_peers(const Question& question) {
  std::vector<std::pair<Rank, const TrialState*>> ranked;
  for (const TrialState& trial : question.history) {
    const Suggestion* theirs = trial.find(question.name);
    if (theirs && question.domain->position_of(theirs->value))
      ranked.emplace_back(rank_of(trial), &trial);
  }
  std::ranges::sort(ranked);  // The earlier trial wins a tie.
  const auto peers = std::views::values(ranked);
  return {peers.begin(), peers.end()};
}

/// The hyperparameters that are modelled together: the one asked for, and all that always come with
/// it. In a conditional space each branch thus has a model of its own.
struct Axes {
  std::vector<std::string_view> names;
  std::vector<Domain> domains;

  Axes(const Question& question, const std::vector<const TrialState*>& peers)
      : names{question.name}, domains{*question.domain} {
    for (const Suggestion& other : peers.front()->suggestions) {
      const auto lacks_it = [&](const TrialState* peer) {
        return has_result(*peer) && !peer->find(other.name);
      };
      if (other.name == question.name || std::ranges::any_of(peers, lacks_it)) continue;
      const Suggestion* own = question.trial->find(other.name);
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

Scalar sample_at_random(const Question& question, Random& random) {
  return question.domain->value_at(std::uniform_real_distribution<>()(random));
}

Scalar sample_from_grid(const Question& question, Random& /*random*/) {
  if (!question.domain->size()) throw UsageError("a grid needs a step for each range of reals");
  return next_untried(*question.domain, 0, exhausted_values(question.history, *question.trial));
}

Scalar sample_by_tpe(const Question& question, Random& random) {
  const std::set<Scalar> exhausted = question.domain->size()
                                         ? exhausted_values(question.history, *question.trial)
                                         : std::set<Scalar>();
  const std::vector<const TrialState*> peers = ranked_peers(question);
  const auto results =
      std::ranges::count_if(peers, [](const TrialState* peer) { return has_result(*peer); });
  if (results == 0 || std::ranges::count_if(question.history, has_result) < random_trials)
    return untried_at_random(question, exhausted, random);

  const Axes axes(question, peers);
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
  std::optional<std::pair<double, Scalar>> best;
  for (const Positions& point :
       good.sample(axes.positions_of(*question.trial), candidate_count, random)) {
    Scalar value = question.domain->value_at(*point[0]);
    if (exhausted.contains(value)) continue;
    const double promise = good.log_density(point) - bad.log_density(point);
    if (!best || promise > best->first) best = {promise, std::move(value)};
  }
  return best ? best->second : untried_at_random(question, exhausted, random);
}

}  // namespace flowrun
