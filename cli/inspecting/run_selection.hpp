#pragma once

#include "inspecting/browser.hpp"

namespace flowrun::cli {

/// `TASK/ARTIFACT` or `parameters/NAME`: what to look up in each run of a listing.
struct RunColumn {
  std::string task;
  std::string artifact;

  /// Throws `UsageError` if the text has neither form.
  static RunColumn parse(const std::string& text);
  std::string name() const { return task + "/" + artifact; }
  std::optional<Artifact> in(Browser& browser, const RunRecord& run) const {
    return browser.find_artifact(run, task, artifact);
  }
};

/// Which runs `flowrun runs` and the web page list, and in what order.
struct RunSelection {
  /// Its limit and offset apply last.
  RunFilter filter{};
  /// Each is on a parameter or an artifact, such as `epochs=3`, `rates=0.1,0.01`, `optimizer!=sgd`
  /// or `join/score>0.9`. A value is written as it would be to run the flow, and a file goes by its
  /// name. A run that lacks the parameter or artifact does not meet the condition.
  std::vector<std::string> conditions{};
  /// The highest number, string or bool comes first, and runs with anything else there come last.
  /// Without it, the newest run comes first.
  std::optional<RunColumn> order{};
  bool reverse = false;
};

/// Throws `UsageError` if a condition is malformed, or if no run has anything to be sorted by.
std::vector<RunRecord> select_runs(Browser& browser, const RunSelection& selection);

}  // namespace flowrun::cli
