#pragma once

#include "running/run_options.hpp"
#include "store/schedules.hpp"
#include "store/store_folder.hpp"

namespace flowrun::cli {

/// What a schedule keeps of a request: few of its variables, and the text of the files that it
/// reads parameters from.
Schedule::Launch pin(RunRequest request, const Plan& plan, const std::string& setup);

/// The options of a schedule's run. They are the same whether cron or a user starts it.
class PinnedRun {
 public:
  /// Runs the schedule's setup.
  PinnedRun(const Schedule& schedule, const StoreFolder& store);

  RunOptions options;

 private:
  TemporaryFolder parameter_files_;
};

}  // namespace flowrun::cli
