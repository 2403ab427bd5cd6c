#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

#include "backends/backend.hpp"
#include "backends/cloud/cloud.hpp"
#include "model/plan.hpp"

// The executors, routes and hooks of flowrun.toml. docs/remote.md, docs/cloud.md and
// docs/schedules.md explain each key.

namespace flowrun {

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

/// What to do when a run ends, or a schedule starts none.
struct Hook {
  /// The statuses that it is for. Empty for all.
  std::vector<std::string> on{};
  /// A shell pattern.
  std::string flow = "*";
  // It has one of these three.
  std::string command{};
  std::string webhook{};
  /// Holds the webhook's address, if the file names a variable in its place.
  std::string variable{};

  bool is_for(const std::string& flow_name) const;
};

struct Config {
  /// Empty if there is no flowrun.toml.
  fs::path file{};
  StoreSettings store{};
  /// Always includes "aws", which is EC2 with its defaults unless the file says otherwise.
  std::map<std::string, std::shared_ptr<Backend>> executors{};
  std::vector<Route> routes{};
  std::vector<Hook> hooks{};
  std::vector<cloud::MachineType> prices{};
  /// Under `--at`: the executor whose host this is. The working folder is then a copy that the user
  /// cannot see, so no command's outputs may stay there.
  std::string here{};

  /// Throws a `UsageError` that names the file and the line.
  static Config load(const SettingsFile& source = SettingsFile::find());

  /// Throws a `UsageError` unless the name is "local" or one of `executors`.
  void check_executor(const std::string& name) const;
  /// The executor that `--at` names. Throws a `UsageError` unless it has a lasting host.
  const Backend& host_of_store(const std::string& name) const;
  /// Changes the executors, which all copies of this `Config` share.
  void apply(const CloudOptions& options) const;
};

/// Gives each step that names no executor the executor of its first matching route. Afterwards the
/// local executor's name is empty. "type:batch" names the first executor of that type, or else
/// none. Throws a `UsageError` for an executor that is not configured.
void route_steps(Plan& plan, const Config& config);

}  // namespace flowrun
