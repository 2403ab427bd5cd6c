#pragma once

#include "command_line.hpp"
#include "plan/cloud_options.hpp"

namespace flowrun::cli {

inline constexpr const char* cloud_options_heading = "Cloud options";

/// The options of every command that starts a run.
struct RunOptions {
  std::optional<int> max_workers;
  std::optional<std::uint64_t> seed;
  bool keep_going = false;
  bool require_gpu = false;
  bool detach = false;
  bool dry_run = false;
  bool json = false;
  /// Each as `--with` takes it.
  std::vector<std::string> overrides;
  std::string gpu_executor;
  std::vector<std::string> tags;
  std::vector<std::string> parameter_files;
  CloudOptions cloud;
  std::optional<std::uint64_t> upload_limit;
  bool no_upload = false;

  // Only `resume` has these.
  std::vector<std::string> from;
  std::vector<std::string> reuse;
  bool strict = false;

  /// Those that make sense for a single command too.
  void declare_common(CommandLine& line);
  void declare_for_flow(CommandLine& line);
  void declare_workers_and_json(CommandLine& line);
  void declare_upload_limit(CommandLine& line);

 private:
  void declare_for_clouds(CommandLine& line);
};

}  // namespace flowrun::cli
