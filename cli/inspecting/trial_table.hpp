#pragma once

#include <flowrun/trial.hpp>

#include "inspecting/browser.hpp"

namespace flowrun::cli {

struct TrialRow {
  TaskRecord task;
  Point parameters;
  /// For a trial that has not succeeded, its last report.
  std::optional<double> score{};
  std::optional<double> seconds{};
  std::string error{};
};

/// The trials that started, in order. `prefix` selects a study, or is empty.
std::vector<TrialRow> read_trials(Browser& browser, const RunRecord& run,
                                  const std::string& prefix);

/// By "trial", "status", "seconds", a hyperparameter, or "score", which puts the best first.
void sort_trials(std::vector<TrialRow>& rows, const std::string& column);

std::string trials_as_table(const std::vector<TrialRow>& rows);
std::string trials_as_csv(const std::vector<TrialRow>& rows);
Document trials_as_json(Browser& browser, const std::vector<TrialRow>& rows);

/// Formats a number to six digits, and leaves text as it is.
std::string brief(const Scalar& value);
/// "layers=2 rate=0.001".
std::string describe_point(const Point& point);

}  // namespace flowrun::cli
