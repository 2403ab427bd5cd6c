#pragma once

#include "inspecting/browser.hpp"
#include "runtime/forecast.hpp"
#include "runtime/studies.hpp"

namespace flowrun::cli {

/// What became of a run's tasks.
struct Tally {
  std::size_t known = 0;
  std::size_t ran = 0;
  std::size_t reused = 0;
  std::size_t skipped = 0;
  std::size_t pruned = 0;
  std::size_t cancelled = 0;
  std::size_t caught = 0;
  /// Those that were not caught.
  std::vector<TaskRecord> failed;
  /// The last, to explain a study in which all failed.
  std::optional<TaskRecord> failed_trial;
  std::map<std::string, StudyProgress> studies;
  /// Those that are marked so.
  std::vector<std::string> from_older_code;

  void add(const TaskRecord& settled);
  std::size_t settled() const {
    return ran + reused + skipped + pruned + cancelled + caught + failed.size();
  }
};

/// A run's closing words: what failed and why, and what to type next. A command gets only one line,
/// since the user has just seen its output.
std::string summarize(Browser& browser, const RunRecord& run, const Tally& tally, bool is_command);

/// The task, its foreach item, the cause, and the last lines of its log.
std::string describe_failure(Browser& browser, const TaskRecord& task);

void print_forecast(const std::vector<Forecast>& tasks, bool json);

}  // namespace flowrun::cli
