#pragma once

#include <cmath>
#include <map>
#include <span>

#include "model/records.hpp"

namespace flowrun {

/// A trial as samplers and pruners see it.
struct TrialState {
  Status status = Status::pending;
  std::uint64_t seed = 0;
  /// In the order in which the trial asked for them.
  std::vector<Suggestion> suggestions{};
  /// By step. They may have NaN.
  std::map<std::int64_t, Losses> reports{};
  /// Set once the trial has succeeded.
  Verdict verdict{};
  /// Whether it is of an earlier study, which this one starts from.
  bool is_borrowed = false;

  bool is_open() const { return status == Status::pending || status == Status::running; }
  bool is_feasible() const { return status == Status::succeeded && verdict.violation() == 0; }
  bool has_result() const {
    return status == Status::succeeded || (status == Status::pruned && !reports.empty());
  }

  const Suggestion* find(std::string_view name) const {
    const auto found = std::ranges::find(suggestions, name, &Suggestion::name);
    return found == suggestions.end() ? nullptr : &*found;
  }
};

using Trials = std::vector<const TrialState*>;

Point point_of(const std::vector<Suggestion>& suggestions);

/// Makes NaN comparable, as the worst there is.
inline double nan_as_worst(double loss) { return std::isnan(loss) ? HUGE_VAL : loss; }

double median_of(std::vector<double> values);

/// Whether `a` is at least as good as `b` in every objective.
bool covers(const Losses& a, const Losses& b);

/// A number for each point by which all can be ordered, lowest first. With one objective it is the
/// loss. With several it is 0 on the Pareto front, 1 on the front of the rest, and so on.
std::vector<double> standings(std::vector<Losses> points);

/// Orders the trials: the feasible ones by their standing, and within a front the loneliest first;
/// then pruned ones, by how far they came and how they stood; then the infeasible; then the rest.
Trials best_first(Trials trials);

/// The trials that no other beats, of those that it was shown. Of equal ones it keeps the earliest,
/// so with one objective it holds the best trial alone.
class Front {
 public:
  /// Passes over a trial that is not feasible.
  void consider(std::size_t number, const Verdict& verdict);
  /// The trials' numbers, best in the first objective first.
  std::vector<std::size_t> numbers() const;
  std::size_t size() const { return members_.size(); }
  /// The first of `numbers`. The front must not be empty.
  std::size_t leader() const { return members_.begin()->second; }

 private:
  std::map<Losses, std::size_t> members_;
};

}  // namespace flowrun
