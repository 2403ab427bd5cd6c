#include "core/tuning/samplers/space.hpp"

#include <algorithm>

namespace flowrun {
namespace {

/// Beyond this a value counts as infinite, since models square it.
constexpr double largest_value = 1e150;

bool is_usable(double value) { return std::abs(value) < largest_value; }

/// The loss that a pruned trial was heading for. It stands among the final losses as its last
/// report stands among the finished trials' reports at that step. Without those, it is no better
/// than `median`.
double forecast(const TrialState& pruned, const Trials& trials, std::size_t objective,
                double median) {
  const auto& [step, report] = *pruned.reports.rbegin();
  Eigen::ArrayX2d pairs(std::ssize(trials), 2);
  Index count = 0;
  for (const TrialState* trial : trials) {
    const auto theirs = trial->reports.find(step);
    if (trial->status != Status::succeeded || theirs == trial->reports.end()) continue;
    const double then = theirs->second[objective];
    const double finally = trial->verdict.losses[objective];
    if (is_usable(then) && is_usable(finally)) pairs.row(count++) << then, finally;
  }
  const double own = nan_as_worst(report[objective]);
  if (count < 2) return std::max(own, median);
  const Eigen::RowVector2d means = pairs.topRows(count).colwise().mean();
  const Eigen::RowVector2d spreads =
      (pairs.topRows(count).matrix().rowwise() - means).colwise().norm();
  return means[1] + ((own - means[0]) * (spreads.minCoeff() > 0 ? spreads[1] / spreads[0] : 1));
}

/// One column of `Observations::values`.
Vector column_of(const Trials& trials, std::size_t column, std::size_t objectives) {
  const auto result_of = [&](const TrialState& trial) -> double {
    if (trial.status != Status::succeeded) return NAN;
    return column < objectives ? trial.verdict.losses[column]
                               : trial.verdict.excesses[column - objectives];
  };
  std::vector<double> finished;
  for (const TrialState* trial : trials) {
    if (is_usable(result_of(*trial))) finished.push_back(result_of(*trial));
  }
  if (finished.empty()) finished.push_back(0);
  const double least = std::ranges::min(finished);
  const double median = median_of(finished);

  Vector values(std::ssize(trials));
  double worst = least;
  for (Index row = 0; const TrialState* trial : trials) {
    double value = result_of(*trial);
    if (trial->status == Status::pruned)
      value = column < objectives && trial->has_result() ? forecast(*trial, trials, column, median)
                                                         : median;
    if (is_usable(value)) worst = std::max(worst, value);
    values[row++] = value;
  }
  if (worst == least) worst += std::max(1.0, std::abs(least));
  return values.unaryExpr(
      [&](double value) { return value < largest_value ? std::max(value, least) : worst; });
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
