#include "core/tuning/pruners.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace flowrun {
namespace {

constexpr std::ptrdiff_t trials_before_median = 5;
constexpr std::size_t halving_factor = 3;

double median_of(std::vector<double> losses) {
  std::ranges::sort(losses);
  return std::midpoint(losses[(losses.size() - 1) / 2], losses[losses.size() / 2]);
}

/// Counting from 1.
double report_number(const TrialState& trial, std::size_t number) {
  return nan_as_worst(
      std::next(trial.reports.begin(), static_cast<std::ptrdiff_t>(number - 1))->second);
}

}  // namespace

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
