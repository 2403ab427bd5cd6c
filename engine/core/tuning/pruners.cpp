#include "core/tuning/pruners.hpp"

#include <algorithm>
#include <numbers>
#include <ranges>

namespace flowrun {
namespace {

/// A trial is compared with the latest of the others, so that a long study does not slow down.
constexpr std::size_t most_trials_searched = 2000;
constexpr std::size_t most_peers = 200;

constexpr std::ptrdiff_t trials_before_median = 5;
constexpr std::size_t halving_factor = 3;

class Pruning {
 public:
  Pruning(std::span<const TrialState> trials, std::size_t number)
      : trials_(trials),
        number_(number),
        own_(&trials[number]),
        latest_(trials.last(std::min(trials.size(), most_trials_searched))) {}

  /// Whether its best reports are worse than the median of the feasible trials' at its last step.
  bool by_median() const {
    if (std::ranges::count_if(latest_, &TrialState::is_feasible) < trials_before_median)
      return false;
    auto [step, best] = *own_->reports.rbegin();
    for (const Losses& losses : std::views::values(own_->reports))
      std::ranges::transform(best, losses, best.begin(),
                             [](double a, double b) { return std::fmin(a, b); });
    const auto [own, theirs] = compare(best, [&](const TrialState& other) {
      const auto report = other.reports.find(step);
      return report != other.reports.end() && other.is_feasible() ? &report->second : nullptr;
    });
    return !theirs.empty() && own > median_of(theirs);
  }

  /// Successive halving without waiting: after `rung` reports, and again after 3, 9, ... times as
  /// many, whether it is outside the best third of the rivals that have come as far.
  bool by_halving(std::size_t rung, const auto& is_rival) const {
    while (rung < own_->reports.size()) rung *= halving_factor;
    if (rung != own_->reports.size()) return false;
    const auto report_of = [&](const TrialState& trial) {
      return &std::next(trial.reports.begin(), static_cast<std::ptrdiff_t>(rung - 1))->second;
    };
    const auto [own, theirs] = compare(*report_of(*own_), [&](const TrialState& other) {
      const bool counts = other.reports.size() >= rung && other.verdict.violation() == 0 &&
                          is_rival(static_cast<std::size_t>(&other - trials_.data()));
      return counts ? report_of(other) : nullptr;
    });
    const auto better = std::ranges::count_if(theirs, [&](double other) { return other < own; });
    return static_cast<std::size_t>(better) * halving_factor > theirs.size();
  }

  /// Halving in brackets, each of which waits three times as long as the one before. The last waits
  /// for more than a third of the longest trial that has finished.
  bool by_hyperband(std::size_t min_reports) const {
    std::size_t longest = 0;
    for (const TrialState& trial : latest_) {
      if (trial.status == Status::succeeded) longest = std::max(longest, trial.reports.size());
    }
    std::vector<std::size_t> rungs;
    for (std::size_t rung = min_reports; rung <= longest; rung *= halving_factor)
      rungs.push_back(rung);
    if (rungs.empty()) return false;

    // Each bracket gets so many trials that all take about the same time.
    std::vector<double> ends(rungs.size());
    double total = 0;
    for (std::size_t i = 0; i < rungs.size(); ++i)
      ends[i] = total += 1 / static_cast<double>(rungs[i] * (rungs.size() - i));
    const auto bracket_of = [&](std::size_t number) {
      const double share = std::fmod(static_cast<double>(number) * std::numbers::phi, 1);
      return static_cast<std::size_t>(std::ranges::lower_bound(ends, share * total) - ends.begin());
    };
    const std::size_t bracket = bracket_of(number_);
    return by_halving(rungs[bracket],
                      [&](std::size_t other) { return bracket_of(other) == bracket; });
  }

 private:
  /// The standing of `own`, and those of the other trials for which `report_of` is not null.
  std::pair<double, std::vector<double>> compare(const Losses& own, const auto& report_of) const {
    std::vector<Losses> points;
    for (const TrialState& other : latest_ | std::views::reverse) {
      if (const Losses* report = &other == own_ ? nullptr : report_of(other))
        points.push_back(*report);
      if (points.size() == most_peers) break;
    }
    points.push_back(own);
    const std::vector<double> all = standings(std::move(points));
    return {all.back(), {all.begin(), all.end() - 1}};
  }

  std::span<const TrialState> trials_;
  std::size_t number_;
  const TrialState* own_;
  std::span<const TrialState> latest_;
};

}  // namespace

bool is_to_be_pruned(const StudySettings& settings, std::span<const TrialState> trials,
                     std::size_t number) {
  if (trials[number].reports.size() < settings.min_reports) return false;
  const Pruning pruning(trials, number);
  switch (settings.pruner) {
    case PrunerKind::median:
      return pruning.by_median();
    case PrunerKind::halving:
      return pruning.by_halving(settings.min_reports, [](std::size_t) { return true; });
    case PrunerKind::hyperband:
      return pruning.by_hyperband(settings.min_reports);
    case PrunerKind::none:
      break;
  }
  return false;
}

}  // namespace flowrun
