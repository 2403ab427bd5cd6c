#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

// flowrun.toml. docs/remote.md and docs/storage.md explain each key.

namespace flowrun {

struct StoreSettings {
  /// "s3://BUCKET/PREFIX" or an absolute path. Empty for the store's own folder.
  std::string blobs{};
  std::string endpoint{};
  std::string region{};
  /// Bytes of local copies.
  std::uint64_t cache = std::uint64_t{20} << 30;
  /// How long to keep trying a server that does not answer.
  std::chrono::milliseconds patience = std::chrono::minutes(5);
};

struct ExecutorSettings {
  enum class Type : std::uint8_t { ssh, slurm };

  std::string name{};
  Type type = Type::ssh;
  /// For Slurm there is one, where jobs are submitted. The empty name is this machine.
  std::vector<std::string> hosts{};
  std::vector<std::string> ssh_options{};
  /// On each host. A relative one is in the home folder.
  std::string folder = ".cache/flowrun/site";
  /// Shell commands that run there first.
  std::string setup{};
  bool allow_cpu = false;
  int max_tasks = 1000;
  /// How long a host may be out of reach, or a job out of sight, before its tasks are lost.
  std::chrono::milliseconds patience = std::chrono::minutes(10);

  std::string gpu_type{};
  std::vector<std::string> sbatch_options{};
};

/// Sends a step to an executor if all of its conditions hold.
struct Route {
  std::string executor{};
  /// Shell patterns.
  std::string flow = "*";
  std::string step = "*";
  std::optional<bool> gpu{};
  /// The least that the step asks for.
  int cpus = 0;
  std::uint64_t memory = 0;
};

struct Config {
  /// Empty if there is none.
  fs::path file{};
  StoreSettings store{};
  std::map<std::string, ExecutorSettings> executors{};
  std::vector<Route> routes{};

  /// Reads `FLOWRUN_CONFIG`, else the nearest flowrun.toml here or above, else the user's own.
  /// Throws a `UsageError` that names the file and the line.
  static Config load();
  static Config parse(std::string_view text, const fs::path& file);

  /// Throws a `UsageError` unless it is "local" or one of `executors`.
  void check_executor(const std::string& name) const;
};

/// flowrun's folder in the user's XDG configuration. It may not exist yet.
fs::path user_config_folder();

/// Without a byte order mark. Throws `UsageError`, also if it is not UTF-8 text.
std::string read_text_file(const fs::path& path);

}  // namespace flowrun
