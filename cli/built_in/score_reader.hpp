#pragma once

#include <deque>

#include <flowrun/trial.hpp>

namespace flowrun::cli {

/// Reads a command's output for its trial's reports, its score and its other numbers. The score is
/// the last line, unless the study has a name for it.
class ScoreReader {
 public:
  explicit ScoreReader(Trial& trial);

  /// Whether the score has a name. Only then should it be given standard error too.
  bool goes_by_names() const { return !trial_->objectives().at(0).empty(); }
  /// Throws `Pruned` after a report that ends the trial.
  void feed(std::string_view bytes);
  /// Gives the first score, and has the trial keep the other numbers. Throws `StepFailed`.
  double finish();

 private:
  void end_line(bool is_redrawn);
  void take_report(const std::string& line);
  void take_numbers(const std::string& line, bool is_redrawn);

  Trial* trial_;
  std::string line_;
  std::string last_line_;
  /// The last number under each name that the study wants.
  std::map<std::string, std::optional<double>> wanted_;
  /// The line that last had the first score.
  std::string scored_line_;
  /// Whether the command prints `flowrun-report` lines.
  bool has_own_reports_ = false;
  bool has_reported_ = false;
  bool is_to_be_pruned_ = false;
  /// The last lines, to tell the user which names there are.
  std::deque<std::string> tail_;
};

}  // namespace flowrun::cli
