#pragma once

#include "model/run_request.hpp"
#include "runtime/observer.hpp"
#include "runtime/planner.hpp"
#include "runtime/preparation.hpp"
#include "runtime/programs.hpp"
#include "store/finder.hpp"

// What every front end calls. Each call gives the whole process the request's folder and variables
// until it returns, so a process makes one call at a time. Bad input is a `UsageError`, and is
// refused before a run is created.

namespace flowrun {

/// Runs the request's `flow` to its end, and gives the run. A run that fails is no exception.
RunRecord start(const RunRequest& request, RunObserver& observer);
/// Like `start`, but the new run takes over the work of the request's stored `run`.
RunRecord resume(RunRequest request, RunObserver& observer);
/// What `start` would do with each task or, if the request has no `flow`, what `resume` would.
std::vector<Forecast> forecast(const RunRequest& request, RunObserver& observer);
/// Stops the request's `run` and the jobs that it has left, waits for them, and gives the run.
RunRecord cancel(const RunRequest& request, RunObserver& observer);

/// While this object lives, the process has a request's folder and variables.
class Surroundings {
 public:
  explicit Surroundings(const RunRequest& request) { adopt(request); }
  Surroundings(const Surroundings&) = delete;
  Surroundings& operator=(const Surroundings&) = delete;
  ~Surroundings();

 private:
  static void adopt(const RunRequest& request);

  RunRequest before_;
};

/// Starts, resumes or forecasts in two stages, so a front end can read the flow's plan in between.
class Launcher {
 public:
  /// Copies the flow's executable into the store, and starts it. Of the request, it takes only the
  /// `folder`, `variables`, `flow`, `run`, `moved_flow` and `pinned_program`.
  explicit Launcher(const RunRequest& request);

  const Plan& plan() const { return programs_.server().plan(); }
  const StoreFolder& store() const { return finder_.store(); }
  Catalog& catalog() { return finder_.catalog(); }
  const FlowSource& source() const { return programs_.source(); }

  /// The digest of the flow's program, which is in the store.
  const Digest& code() const { return programs_.code(); }
  /// Whether some steps run code that is not in that program: commands, or borrowed steps.
  bool has_outside_code();

  /// Is called once the run has its number.
  std::function<void(const RunRecord&)> on_created = [](const RunRecord&) {};

  RunRecord run(const RunRequest& request, RunObserver& observer);
  std::vector<Forecast> forecast(const RunRequest& request, RunObserver& observer);

 private:
  struct Prepared {
    RunSpec spec;
    Pools pools;
  };

  Prepared prepare(RunRequest request);
  /// Gives the run its parameters, and its code or its command.
  void take_parameters(RunSpec& spec, RunRequest& request, ArtifactStore& store);
  RunRecord carry_out(const Prepared& prepared, Executor& local, RunObserver& observer);
  /// Tells whether the run had left any jobs. A host that is out of reach is only reported.
  bool stop_jobs_left_by(const RunRecord& run, const RunSpec& spec,
                         const std::set<std::string>& spared_executors);

  Surroundings surroundings_;
  Config config_ = Config::load();
  Finder finder_{StoreFolder::locate(config_.store)};
  std::optional<RunRecord> resumed_;
  Programs programs_;
};

}  // namespace flowrun
