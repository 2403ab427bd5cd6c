#pragma once

#include "command_line.hpp"
#include "model/run_request.hpp"

namespace flowrun::cli {

inline constexpr const char* cloud_options_heading = "Cloud options";

/// The options of every command that starts a run.
struct RunOptions : RunRequest {
  bool dry_run = false;
  bool json = false;
  std::string run_id_file{};

  /// Declares the options that make sense for a single command as well as for a flow.
  void declare_common(CommandLine& line);
  void declare_for_flow(CommandLine& line);
  void declare_workers_and_json(CommandLine& line);
  void declare_upload_limit(CommandLine& line);

 private:
  void declare_for_clouds(CommandLine& line);
};

/// A command line, sorted into what is flowrun's and what is the flow's. A flow's values never pass
/// through an option parser, so they arrive exactly as they were typed.
struct SortedArguments {
  std::vector<std::string> own;
  std::vector<GivenParameter> parameters;
  /// The first argument that is no option: the flow, or the run.
  std::optional<std::string> target;

  bool has(std::string_view flag) const;
  /// Empty if the option is not given.
  std::string value_of(const std::string& option) const;
  bool wants_help() const { return has("--help") || has("-h"); }
};

/// With no plan, every option that `line` lacks is taken for a parameter, which is enough to find
/// the target. With one, parameters come before flowrun's options, and unknown names are refused.
SortedArguments sort_arguments(Arguments arguments, const CommandLine& line,
                               const Plan* plan = nullptr);

}  // namespace flowrun::cli
