#pragma once

#include "command_line.hpp"
#include "model/run_request.hpp"

namespace flowrun::cli {

inline constexpr const char* cloud_options_heading = "Cloud options";

/// The options of every command that starts a run.
struct RunOptions : RunRequest {
  bool dry_run = false;
  bool json = false;

  /// Those that make sense for a single command too.
  void declare_common(CommandLine& line);
  void declare_for_flow(CommandLine& line);
  void declare_workers_and_json(CommandLine& line);
  void declare_upload_limit(CommandLine& line);

 private:
  void declare_for_clouds(CommandLine& line);
};

}  // namespace flowrun::cli
