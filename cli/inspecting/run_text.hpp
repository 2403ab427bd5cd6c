#pragma once

#include "inspecting/browser.hpp"

// What `show` prints for people.

namespace flowrun::cli {

std::string describe_run(Browser& browser, const RunRecord& run);
/// The foreach or loop that `prefix` is in as a table: each item beside its results.
std::string describe_foreach(Browser& browser, const RunRecord& run, const std::string& prefix);
std::string describe_task(Browser& browser, const RunRecord& run, const TaskRecord& task);
std::string describe_artifact(Browser& browser, const Artifact& artifact);

/// Formats the time from `started` to `finished`, or to now if there is no `finished`.
std::string elapsed(double started, std::optional<double> finished);

}  // namespace flowrun::cli
