#include "core/tuning/history.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace flowrun {
namespace {

/// Trials whose first `depth` suggestions are the same.
using Node = std::vector<const TrialState*>;

std::map<Scalar, Node> children_of(const Node& node, std::size_t depth) {
  std::map<Scalar, Node> children;
  for (const TrialState* trial : node) {
    if (trial->suggestions.size() > depth)
      children[trial->suggestions[depth].value].push_back(trial);
  }
  return children;
}

/// At least so many more trials can pass through the node to a new point.
double room_in(const Node& node, std::size_t depth) {
  const auto goes_on = [&](const TrialState* trial) { return trial->suggestions.size() > depth; };
  const auto deeper = std::ranges::find_if(node, goes_on);
  if (deeper == node.end()) return node.empty() ? 1 : 0;
  const auto size = (*deeper)->suggestions[depth].domain.size();
  if (!size) return std::numeric_limits<double>::infinity();

  auto room = static_cast<double>(*size);
  for (const auto& [value, child] : children_of(node, depth)) room += room_in(child, depth + 1) - 1;
  for (const TrialState* trial : node) room -= trial->is_open() && !goes_on(trial) ? 1 : 0;
  return std::max(room, 0.0);
}

Node node_after(History history, const std::vector<Suggestion>& path) {
  Node node;
  for (const TrialState& trial : history) {
    const auto [end, ignored] =
        std::ranges::mismatch(path, trial.suggestions, {}, &Suggestion::value, &Suggestion::value);
    if (end == path.end()) node.push_back(&trial);
  }
  return node;
}

constexpr std::ptrdiff_t trials_before_median = 5;
constexpr std::size_t halving_factor = 3;

double median_of(std::vector<double> losses) {
  std::ranges::sort(losses);
  return std::midpoint(losses[(losses.size() - 1) / 2], losses[losses.size() / 2]);
}

/// The loss in the trial's report with this number, counting from 1.
double report_number(const TrialState& trial, std::size_t number) {
  return nan_as_worst(
      std::next(trial.reports.begin(), static_cast<std::ptrdiff_t>(number - 1))->second);
}

}  // namespace

bool has_untried_point(History history) { return room_in(node_after(history, {}), 0) > 0; }

std::set<Scalar> exhausted_values(History history, const TrialState& trial) {
  const std::size_t depth = trial.suggestions.size();
  std::set<Scalar> values;
  for (const auto& [value, child] : children_of(node_after(history, trial.suggestions), depth)) {
    if (room_in(child, depth + 1) == 0) values.insert(value);
  }
  return values;
}

bool prune_below_median(History history, const TrialState& trial, std::size_t /*min_reports*/) {
  if (std::ranges::count(history, Status::succeeded, &TrialState::status) < trials_before_median)
    return false;
  const std::int64_t step = trial.reports.rbegin()->first;
  std::vector<double> theirs;
  for (const TrialState& other : history) {
    const auto report = other.reports.find(step);
    if (other.status == Status::succeeded && report != other.reports.end())
      theirs.push_back(nan_as_worst(report->second));
  }
  const double best =
      std::ranges::min(std::views::values(trial.reports) | std::views::transform(nan_as_worst));
  return !theirs.empty() && best > median_of(std::move(theirs));
}

bool prune_by_halving(History history, const TrialState& trial, std::size_t min_reports) {
  std::size_t rung = min_reports;
  while (rung < trial.reports.size()) rung *= halving_factor;
  if (rung != trial.reports.size()) return false;

  const double own = report_number(trial, rung);
  std::size_t arrived = 0;
  std::size_t better = 0;
  for (const TrialState& other : history) {
    if (other.reports.size() < rung) continue;
    ++arrived;
    if (report_number(other, rung) < own) ++better;
  }
  return better * halving_factor >= arrived;
}

bool prune_nothing(History /*history*/, const TrialState& /*trial*/, std::size_t /*min_reports*/) {
  return false;
}

}  // namespace flowrun
