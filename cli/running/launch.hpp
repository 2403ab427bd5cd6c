#pragma once

#include "catalog/store_folder.hpp"
#include "executors/flow_program.hpp"
#include "executors/staged_program.hpp"
#include "inspecting/browser.hpp"
#include "run/job.hpp"
#include "running/detachment.hpp"
#include "running/flow_arguments.hpp"
#include "running/flow_source.hpp"
#include "running/run_options.hpp"

namespace flowrun::cli {

/// Takes a flow from its executable to the end of a run. All bad input is refused before the run
/// is created.
class Launcher {
 public:
  /// Snapshots the executable into the store, and starts it.
  Launcher(Config config, FlowSource source);

  const Plan& plan() const { return program_.plan(); }

  /// Applies options and routes to the plan.
  Job plan_job(const RunOptions& options, const std::optional<RunRecord>& resumed);
  /// Gives the program's exit status.
  int launch(Job job, const RunOptions& options, const std::vector<GivenParameter>& parameters,
             Detachment& detachment);

 private:
  /// Gives the job its parameters, and its code or its command.
  void take_parameters(Job& job, const RunOptions& options, std::vector<GivenParameter> parameters,
                       ArtifactStore& store);
  void clear_up_after(const Job& job, const RunRecord& run);
  void collect_jobs_that_cannot_be_adopted(const Job& job);
  /// Tells whether there were any. A host that is out of reach is only reported.
  bool stop_leftover_jobs(const RunRecord& run, const Job& job,
                          const std::set<std::string>& spared_executors);

  Config config_;
  StoreFolder store_;
  FlowSource source_;
  Digest code_;
  StagedProgram staged_;
  FlowProgram program_;
  Browser browser_;
};

/// A stored run's flow as it is now or, if that is gone, as it was.
FlowSource find_flow_of(const RunRecord& run, const StoreFolder& store);

/// The plan of a flow that is not about to run. Throws if it has wiring errors.
Plan checked_plan(const FlowSource& source);

}  // namespace flowrun::cli
