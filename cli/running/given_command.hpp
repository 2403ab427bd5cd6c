#pragma once

#include "running/launch.hpp"

namespace flowrun::cli {

/// What `exec` and `sweep` have in common: each runs a user's command through a flow of flowrun's
/// own, in the step that is named here.
class GivenCommand {
 public:
  /// Declares the options that set the step's resources and policy.
  GivenCommand(CommandLine& line, RunOptions& options, std::string flow, std::string step);

  /// Parses the options before `--`, and gives the command after it.
  const std::vector<std::string>& parse(Arguments arguments);

  /// Adds the parameters `command`, `folder` and `input`, and gives the program's exit status.
  int launch(std::vector<GivenParameter> parameters);

 private:
  CommandLine* line_;
  RunOptions* options_;
  std::string flow_;
  std::string step_;
  std::vector<std::string> words_;
  std::vector<std::string> inputs_;
  std::vector<std::string> secrets_;
};

/// Words as the text of a list parameter.
std::string as_list(const std::vector<std::string>& words);

}  // namespace flowrun::cli
