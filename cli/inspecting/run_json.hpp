#pragma once

#include <flowrun/artifacts/document.hpp>

#include "inspecting/browser.hpp"

// What `--json` prints. Scripts rely on it, so fields are only ever added.

namespace flowrun::cli {

Document run_json(const RunRecord& run);
Document run_with_tasks_json(Browser& browser, const RunRecord& run);
Document task_json(Browser& browser, const TaskRecord& task);
/// Prints `task_json` with the task's inputs, attempts and metrics.
void print_task_details_json(Browser& browser, const TaskRecord& task);
Document artifact_json(Browser& browser, const Artifact& artifact);

}  // namespace flowrun::cli
