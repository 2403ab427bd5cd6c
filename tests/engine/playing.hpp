#pragma once

#include "built_in/search_space.hpp"
#include "core/tuning/study.hpp"

namespace flowrun::testing {

inline Domain range(const std::string& text) {
  return cli::parse_search_space({"x=" + text})[0].second;
}

inline Goals goals(std::string_view direction, std::string_view constraints = "") {
  return {Goals::parse_objectives(direction), Goals::parse_constraints(constraints)};
}

/// A study without tasks, in which the test plays the trials.
class Playing : public Study {
 public:
  explicit Playing(StudySettings settings = {}, std::uint64_t seed = 0,
                   std::vector<TrialState> borrowed = {})
      : Study(std::move(settings), std::move(borrowed)), seed_(seed << 32) {}

  std::size_t begin(std::vector<Suggestion> earlier = {}) {
    return current = add_trial(seed_ + trials().size(), std::move(earlier));
  }
  double ask(const std::string& name, const std::string& text) {
    return std::stod(to_string(suggest(current, name, range(text))));
  }
  /// The sum of the squares of so many reals, each less `centre`.
  double bowl(int axes, double centre = 1) {
    double sum = 0;
    for (int axis = 0; axis < axes; ++axis)
      sum += std::pow(ask(std::to_string(axis), "float(-5,5)") - centre, 2);
    return sum;
  }
  /// The objective gives a loss, or a `Verdict`.
  void play(int count, const auto& objective) {
    for (int i = 0; i < count; ++i) {
      const std::size_t trial = begin();
      if constexpr (std::same_as<decltype(objective()), Verdict>) {
        succeed(trial, objective());
      } else {
        succeed(trial, {.losses = {objective()}});
      }
    }
  }
  /// Whether the current trial is to be pruned after this report.
  bool reports(const std::vector<double>& scores) {
    const auto step = std::ssize(trials()[current].reports);
    for (std::size_t i = 0; i < scores.size(); ++i)
      record(current, {report_metric_of(i), step, scores[i]});
    return should_prune(current);
  }
  /// Whether a new trial with these reports of one objective is to be pruned after the last.
  bool prunes(std::initializer_list<double> scores) {
    begin();
    for (const double score : scores) reports({score});
    return should_prune(current);
  }

  double least_loss() const { return trials()[front().leader()].verdict.losses[0]; }
  std::vector<Point> points() const {
    std::vector<Point> all;
    for (const TrialState& trial : trials()) all.push_back(point_of(trial.suggestions));
    return all;
  }
  std::size_t distinct_points() const {
    const std::vector<Point> all = points();
    return std::set(all.begin(), all.end()).size();
  }

  std::size_t current = 0;

 private:
  std::uint64_t seed_;
};

}  // namespace flowrun::testing
