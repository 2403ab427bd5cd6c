#pragma once

#include "inspecting/trials.hpp"

namespace flowrun::cli {

/// Rows of values under a row of headings. A cell may be empty.
using Sheet = std::vector<std::vector<std::optional<Scalar>>>;

/// The columns are the fixed ones with the scores, then the hyperparameters, then other results.
Sheet sheet_of(const std::vector<TrialRow>& rows);
Sheet sheet_of(const std::vector<StudyImportances>& studies);
std::string as_table(const Sheet& sheet);
std::string as_csv(const Sheet& sheet);

/// By any column of the sheet. "score", or an objective, puts the best first.
void sort_trials(std::vector<TrialRow>& rows, const std::string& column);

Document trials_as_json(Browser& browser, const std::vector<TrialRow>& rows);
Document importances_as_json(const std::vector<StudyImportances>& studies);
/// A line for each objective, such as "Importance for score: rate 71%, layers 29%".
std::string describe_importances(const std::vector<StudyImportances>& studies);

/// Formats a number to six digits, and leaves text as it is.
std::string brief(const Scalar& value);
/// "layers=2 rate=0.001".
std::string describe_point(const Point& point);

}  // namespace flowrun::cli
