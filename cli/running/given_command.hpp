#pragma once

#include "running/launch.hpp"

// What `exec` and `sweep` have in common: each runs a user's command through a flow of flowrun's
// own.

namespace flowrun::cli {

/// Declares the options that set the step's resources and policy.
void declare_step_options(CommandLine& line, RunOptions& options, const std::string& step);

/// Parses the options before `--`, and gives the command after it.
std::vector<std::string> parse_command(CommandLine& line, Arguments arguments);

/// Words as the text of a list parameter.
std::string as_list(const std::vector<std::string>& words);

/// Adds the parameters `command` and `folder`, and gives the program's exit status.
int launch_built_in(const std::string& flow, const RunOptions& options,
                    const std::vector<std::string>& command,
                    std::vector<GivenParameter> parameters);

}  // namespace flowrun::cli
