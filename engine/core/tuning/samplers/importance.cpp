#include "core/tuning/samplers/importance.hpp"

#include <numeric>

#include "core/tuning/samplers/gaussian_process.hpp"

namespace flowrun {
namespace {

constexpr std::size_t fewest_trials = 10;
constexpr std::size_t most_trials = 200;
constexpr std::size_t draws = 1000;

/// Has the hyperparameters that differ among the trials, each with a range that holds all its
/// values.
Space space_of(const Trials& trials) {
  std::vector<Space::Axis> axes;
  std::map<std::string, std::set<Scalar>> values;
  for (const TrialState* trial : trials) {
    for (const auto& [name, domain, value] : trial->suggestions) {
      auto axis = std::ranges::find(axes, name, &Space::Axis::name);
      if (axis == axes.end()) axis = axes.insert(axis, {name, domain});
      values[name].insert(value);
      Domain& all = axis->domain;
      if (all.position_of(value)) continue;
      if (all.kind == Domain::Kind::choice || domain.kind == Domain::Kind::choice) {
        all = {.kind = Domain::Kind::choice, .choices = {values[name].begin(), values[name].end()}};
      } else {
        all = {.low = std::min(all.low, domain.low),
               .high = std::max(all.high, domain.high),
               .log = all.log && domain.log};
      }
    }
  }
  std::erase_if(axes, [&](const Space::Axis& axis) { return values[axis.name].size() < 2; });
  return Space(std::move(axes));
}

/// By Jansen's estimator. Each draw has the hyperparameters that one of the trials had, so one that
/// is conditional counts only where it is asked for.
Vector total_effects(const Space& space, const GaussianProcess& model, const Trials& trials) {
  Random random;  // NOLINT(bugprone-random-generator-seed): the same trials give the same answer
  Vector effects = Vector::Zero(space.size());
  for (std::size_t draw = 0; draw < draws; ++draw) {
    const auto redrawn = [&](Vector position, Index axis) {
      if (trials[draw % trials.size()]->find(space[axis].name))
        position[axis] =
            *space[axis].domain.position_of(space[axis].domain.value_at(uniform(random)));
      return position;
    };
    Vector position = Vector::Constant(space.size(), 0.5);
    for (Index axis = 0; axis < space.size(); ++axis) position = redrawn(position, axis);
    const double before = model.mean_at(position);
    for (Index axis = 0; axis < space.size(); ++axis)
      effects[axis] += std::pow(model.mean_at(redrawn(position, axis)) - before, 2);
  }
  return effects;
}

}  // namespace

std::vector<Importance> importances(std::span<const TrialState> trials, const Goals& goals) {
  Trials all;
  for (const TrialState& trial : trials) {
    if (trial.has_result()) all.push_back(&trial);
  }
  // Early trials are spread over the space, so all of those count, and then ever fewer.
  Trials chosen(std::min(all.size(), most_trials));
  for (std::size_t i = 0, most = chosen.size(); i < most; ++i)
    chosen[i] = all[i + ((all.size() - most) * i * i * i / (most * most * most))];
  const Space space = space_of(chosen);
  const Observations seen(space, chosen, goals);
  if (std::cmp_less(seen.positions.rows(), fewest_trials) || space.size() == 0) return {};

  std::vector<Importance> result(static_cast<std::size_t>(space.size()));
  for (Index axis = 0; Importance& each : result) each.hyperparameter = space[axis++].name;
  for (Index objective = 0; objective < std::ssize(goals.objectives); ++objective) {
    const Vector effects = total_effects(
        space, GaussianProcess(space, seen.positions, seen.values.col(objective)), chosen);
    for (Index axis = 0; Importance& each : result)
      each.shares.push_back(effects[axis++] / std::max(effects.sum(), 1e-100));
  }
  std::ranges::stable_sort(result, std::greater(), [](const Importance& each) {
    return std::reduce(each.shares.begin(), each.shares.end());
  });
  return result;
}

}  // namespace flowrun
