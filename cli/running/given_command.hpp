#pragma once

#include "model/parameter_text.hpp"
#include "running/launch.hpp"

namespace flowrun::cli {

/// What `exec` and `sweep` have in common: each runs a user's command through a flow of flowrun's
/// own, in the step that is named here.
class GivenCommand {
 public:
  /// Declares the options that set the step's resources and policy.
  GivenCommand(CommandLine& line, RunOptions& options, std::string flow, const std::string& step);

  /// Parses the options before `--`, and gives the command after it.
  const std::vector<std::string>& parse(Arguments arguments);

  /// Runs it with these parameters of the flow, and gives the program's exit status.
  int launch(std::vector<GivenParameter> parameters);

 private:
  CommandLine* line_;
  RunOptions* options_;
};

}  // namespace flowrun::cli
