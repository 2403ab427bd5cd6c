#include "inspecting/trials.hpp"

#include <algorithm>

#include "runtime/earlier_studies.hpp"

namespace flowrun::cli {
namespace {

/// Calls `visit` with the rows of each study.
template <class Row>
void for_each_study(std::span<Row> rows, const auto& visit) {
  for (auto first = rows.begin(), end = first; first != rows.end(); first = end) {
    end = std::find_if(first, rows.end(), [&](const TrialRow& row) {
      return row.task.family() != first->task.family();
    });
    visit(std::span(first, end));
  }
}

TrialState stored_state(Browser& browser, const TaskRecord& task) try {
  return state_of(task, task.trial->goals, browser.artifacts());
} catch (const UsageError&) {  // It lacks a number that its study wants.
  return {.status = task.status,
          .suggestions = task.trial->suggestions,
          .verdict = task.trial->goals.worst()};
}

/// What a study's objectives are called. One alone is "score".
std::vector<std::string> objective_names(std::span<const TrialRow> study) {
  const auto finished = std::ranges::find(study, Status::succeeded,
                                          [](const TrialRow& row) { return row.task.status; });
  const auto& objectives = study[0].goals().objectives;
  std::vector<std::string> names;
  for (const Goals::Objective& objective : objectives) {
    const bool is_among_results =
        finished != study.end() && names.size() < finished->results.size();
    const std::string unnamed =
        is_among_results ? finished->results[names.size()].name : report_metric_of(names.size());
    names.push_back(objective.name.empty() ? unnamed : as_artifact_name(objective.name));
  }
  return names;
}

/// Tells the scores from the other results, and finds the front.
void judge(std::span<TrialRow> study) {
  const std::vector<std::string> names = objective_names(study);
  Front front;
  for (std::size_t number = 0; TrialRow& row : study) {
    Losses losses =
        row.state.reports.empty() ? row.state.verdict.losses : row.state.reports.rbegin()->second;
    losses.resize(names.size(), NAN);
    for (std::size_t i = 0; i < names.size(); ++i)
      row.scores.push_back(
          {names.size() == 1 ? "score" : names[i], row.goals().objectives[i].oriented(losses[i])});
    std::erase_if(row.results, [&](const NamedNumber& result) {
      return result.name == "score" || std::ranges::count(names, result.name) > 0;
    });
    if (row.state.is_feasible()) front.consider(number, row.state.verdict);
    ++number;
  }
  for (const std::size_t number : front.numbers()) study[number].is_on_front = true;
}

}  // namespace

std::vector<TrialRow> read_trials(Browser& browser, const RunRecord& run,
                                  const std::string& prefix) {
  std::vector<TrialRow> rows;
  for (const TaskRecord& task : browser.tasks(run, prefix)) {
    if (!task.trial || task.attempts == 0 || task.status == Status::skipped) continue;
    TrialRow& row = rows.emplace_back(task, stored_state(browser, task));
    if (task.status != Status::succeeded) load_reports(row.state, task, browser.catalog());
    row.results = numbers_among(browser.artifacts(), task.artifacts);
    const AttemptRecord last = *browser.last_attempt(task);
    if (last.finished) row.seconds = std::round((*last.finished - last.started) * 1e3) / 1e3;
    if (last.failure) row.error = last.failure->cause;
  }
  for_each_study(std::span(rows), judge);
  return rows;
}

void sort_best_first(std::vector<TrialRow>& rows) {
  std::ranges::stable_sort(rows, {}, [](const TrialRow& row) {
    const bool is_below_front = row.scores.size() > 1 && !row.is_on_front;
    return std::tuple(!row.state.is_feasible(), row.task.status != Status::succeeded,
                      is_below_front,
                      nan_as_worst(row.goals().objectives[0].oriented(row.scores[0].value)));
  });
}

std::vector<StudyImportances> importances_of(Browser& browser, const std::vector<TrialRow>& rows) {
  std::vector<StudyImportances> studies;
  for_each_study(std::span(rows), [&](std::span<const TrialRow> study) {
    std::vector<TrialState> trials(study.size());
    std::ranges::transform(study, trials.begin(), &TrialRow::state);
    // The reports of finished trials tell what pruned ones were heading for. The first will do.
    const bool has_pruned = std::ranges::count(trials, Status::pruned, &TrialState::status) > 0;
    for (std::size_t i = 0; has_pruned && i < std::min<std::size_t>(trials.size(), 200); ++i) {
      if (trials[i].status == Status::succeeded)
        load_reports(trials[i], study[i].task, browser.catalog());
    }
    StudyImportances found{study[0].task.family(), {}, importances(trials, study[0].goals())};
    for (const NamedNumber& score : study[0].scores) found.objectives.push_back(score.name);
    if (!found.importances.empty()) studies.push_back(std::move(found));
  });
  return studies;
}

}  // namespace flowrun::cli
