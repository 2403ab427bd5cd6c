#include "core/tuning/samplers/space.hpp"

#include <algorithm>

namespace flowrun {
namespace {

/// What a trial has for a column of `Observations::values`. NaN if that is unknown.
double value_of(const TrialState& trial, std::size_t column, std::size_t objectives) {
  const Verdict& verdict = trial.verdict;
  if (trial.status == Status::succeeded)
    return column < objectives ? verdict.losses[column] : verdict.excesses[column - objectives];
  return trial.has_result() && column < objectives
             ? nan_as_worst(trial.reports.rbegin()->second[column])
             : NAN;
}

Vector column_of(const Trials& trials, std::size_t column, std::size_t objectives) {
  std::vector<double> finished;
  for (const TrialState* trial : trials) {
    const double value = value_of(*trial, column, objectives);
    if (trial->status == Status::succeeded && std::abs(value) < 1e150) finished.push_back(value);
  }
  if (finished.empty()) finished.push_back(0);
  const auto [least, most] = std::ranges::minmax(finished);
  const double median = median_of(finished);

  Vector values(std::ssize(trials));
  double worst = most;
  for (Index row = 0; const TrialState* trial : trials) {
    double value = value_of(*trial, column, objectives);
    if (trial->status == Status::pruned) value = std::fmax(value, median);
    if (value < 1e150) worst = std::max(worst, value);
    values[row++] = value;
  }
  if (worst == least) worst += std::max(1.0, std::abs(least));
  return values.unaryExpr(
      [&](double value) { return value < 1e150 ? std::max(value, least) : worst; });
}

}  // namespace

Space Space::shared_by(const Trials& trials) {
  Trials results;
  for (const bool is_borrowed : {false, true}) {
    std::ranges::copy_if(trials, std::back_inserter(results), [&](const TrialState* trial) {
      return trial->has_result() && trial->is_borrowed == is_borrowed;
    });
    if (!results.empty()) break;
  }
  std::vector<Axis> axes;
  for (const Suggestion& each :
       results.empty() ? std::span<const Suggestion>() : results[0]->suggestions) {
    const auto has_it = [&](const TrialState* trial) {
      const Suggestion* theirs = trial->find(each.name);
      return theirs && theirs->domain == each.domain;
    };
    if (each.domain.size() != 1 && std::ranges::all_of(results, has_it))
      axes.push_back({each.name, each.domain});
  }
  return Space(std::move(axes));
}

Space Space::without_choices() const {
  Space numeric = *this;
  std::erase_if(numeric.axes_,
                [](const Axis& axis) { return axis.domain.kind == Domain::Kind::choice; });
  return numeric;
}

Index Space::others_in(const TrialState& trial) const {
  return std::ranges::count_if(trial.suggestions, [&](const Suggestion& each) {
    return each.domain.size() != 1 && std::ranges::count(axes_, each.name, &Axis::name) == 0;
  });
}

std::optional<Vector> Space::position_of(const TrialState& trial) const {
  Vector position(size());
  for (Index axis = 0; const auto& [name, domain] : axes_) {
    const Suggestion* found = trial.find(name);
    const auto along = found ? domain.position_of(found->value) : 0.5;
    if (!along) return std::nullopt;
    position[axis++] = *along;
  }
  return position;
}

Vector Space::position_of(const Point& point) const {
  Vector position(size());
  for (Index axis = 0; const auto& [name, domain] : axes_)
    position[axis++] =
        point.contains(name) ? domain.position_of(point.at(name)).value_or(0.5) : 0.5;
  return position;
}

Point Space::point_at(const Vector& position) const {
  Point point;
  for (Index axis = 0; const auto& [name, domain] : axes_)
    point[name] = domain.value_at(position[axis++]);
  return point;
}

Vector Space::snapped(Vector position) const {
  for (Index axis = 0; const auto& [name, domain] : axes_) {
    double& along = position[axis++];
    along = std::clamp(along, 0.0, 1.0);
    if (domain.size()) along = domain.position_of(domain.value_at(along)).value_or(along);
  }
  return position;
}

Observations::Observations(const Space& space, const Trials& ranked, const Goals& goals)
    : positions(std::ssize(ranked), space.size()) {
  Trials inside;
  Front front;
  for (const TrialState* trial : ranked) {
    const auto position = space.position_of(*trial);
    if (trial->is_open() || trial->suggestions.empty() || !position) continue;
    if (trial->is_feasible()) front.consider(inside.size(), trial->verdict);
    positions.row(std::ssize(inside)) = *position;
    inside.push_back(trial);
  }
  positions.conservativeResize(std::ssize(inside), Eigen::NoChange);
  values.resize(positions.rows(), std::ssize(goals.objectives) + std::ssize(goals.constraints));
  for (Index column = 0; column < values.cols(); ++column)
    values.col(column) =
        column_of(inside, static_cast<std::size_t>(column), goals.objectives.size());
  for (const std::size_t row : front.numbers()) best.push_back(static_cast<Index>(row));
  has_feasible = !best.empty();
  if (!has_feasible) best.push_back(0);
}

}  // namespace flowrun
