#pragma once

#include <flowrun/support/process.hpp>

#include "model/plan.hpp"

namespace flowrun {

/// A flow's parameter, as it was typed.
struct GivenParameter {
  std::string name;
  /// Nothing for a bare flag.
  std::optional<std::string> text;

  FLOWRUN_FIELDS(name, text)
};

/// All that decides a run, apart from files. The options are those of docs/commands.md.
///
/// It can be sent to another process with `encode`. Its variables hold secrets, so a schedule
/// stores only a few of them. Since schedules are stored, a field may be added but not removed.
struct RunRequest {
  /// Relative paths start here, and so does the search for the store and for flowrun.toml.
  std::string folder = fs::current_path();
  /// The whole environment, for flowrun and for the tasks on this machine.
  std::map<std::string, std::string> variables = all_variables();

  /// For a new run: a shipped flow's name, an executable, or a C++ or Python file. With a
  /// `command`, it is "exec" or "sweep".
  std::string flow{};
  /// The address of a stored run, if the request is not for a new one. Empty for the latest.
  std::string run{};

  std::vector<GivenParameter> parameters{};
  /// A later file beats an earlier one.
  std::vector<std::string> parameter_files{};
  /// Each as `--with` takes it.
  std::vector<std::string> overrides{};
  std::string gpu_executor{};
  std::vector<std::string> tags{};
  std::optional<int> max_workers{};
  std::optional<std::uint64_t> seed{};
  bool keep_going = false;
  bool require_gpu = false;
  /// What the observer shows goes to a log in the store, so all secrets are hidden from it.
  bool detach = false;
  CloudOptions cloud{};

  // From a schedule:
  /// The executable or bundle that runs, whatever has become of `flow`.
  std::string pinned_program{};
  /// The addresses of the runs whose success has started this one, with blanks between.
  std::string trigger{};

  // For a command:
  std::vector<std::string> command{};
  /// The flow that the run is listed under, if not "exec" or "sweep".
  std::string name{};
  std::vector<std::string> inputs{};
  std::optional<std::uint64_t> upload_limit{};
  bool no_upload = false;

  // For resuming:
  /// Where the run's flow is now, if not where the run found it.
  std::string moved_flow{};
  std::vector<std::string> from{};
  std::vector<std::string> reuse{};
  bool strict = false;

  FLOWRUN_FIELDS(folder, variables, flow, run, parameters, parameter_files, overrides, gpu_executor,
                 tags, max_workers, seed, keep_going, require_gpu, detach, cloud, command, name,
                 inputs, upload_limit, no_upload, moved_flow, from, reuse, strict, pinned_program,
                 trigger)
};

}  // namespace flowrun
