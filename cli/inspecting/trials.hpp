#pragma once

#include "core/tuning/samplers/importance.hpp"
#include "inspecting/browser.hpp"

namespace flowrun::cli {

struct TrialRow {
  TaskRecord task;
  TrialState state;
  /// One for each objective. For a trial that has not succeeded, its last report, or else NaN.
  std::vector<NamedNumber> scores{};
  /// Its other results that are numbers.
  std::vector<NamedNumber> results{};
  /// With one objective, only the best trial is on the front.
  bool is_on_front = false;
  std::optional<double> seconds{};
  std::string error{};

  const Goals& goals() const { return task.trial->goals; }
  Point parameters() const { return point_of(state.suggestions); }
  /// Nothing if the trial has neither finished nor reported.
  std::optional<double> score(std::size_t objective = 0) const {
    if (task.status != Status::succeeded && state.reports.empty()) return std::nullopt;
    return scores[objective].value;
  }
};

/// The trials that started, in order. `prefix` selects a study, or is empty.
std::vector<TrialRow> read_trials(Browser& browser, const RunRecord& run,
                                  const std::string& prefix);

/// The front first, then other feasible trials, then the rest; each by its first objective.
void sort_best_first(std::vector<TrialRow>& rows);

struct StudyImportances {
  std::string study;
  std::vector<std::string> objectives;
  std::vector<Importance> importances;
};

/// For each study that has enough trials among the rows, which are in order.
std::vector<StudyImportances> importances_of(Browser& browser, const std::vector<TrialRow>& rows);

}  // namespace flowrun::cli
