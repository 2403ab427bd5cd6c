#pragma once

#include <flowrun/support/process.hpp>

#include "backends/config.hpp"
#include "store/store_folder.hpp"

// The hooks of flowrun.toml. A run's are called by a watcher, which is a process of its own and so
// outlives a crash. Until they are called, the run has a file in the store's `unreported/`.

namespace flowrun {

/// What a hook is told.
struct Happening {
  std::string status;
  std::string flow;
  /// The run's address. Empty if a schedule has started none.
  std::string run{};
  std::string schedule{};
  std::string message{};
};

/// Calls the hooks that are for this. One that fails is only reported.
void call_hooks(const Config& config, const StoreFolder& store, const Happening& happening);

/// Has a watcher call a run's hooks when this object is destroyed, or its process dies.
class HookWatch {
 public:
  HookWatch(const Config& config, const StoreFolder& store, RunId run);
  HookWatch(const HookWatch&) = delete;
  HookWatch& operator=(const HookWatch&) = delete;
  /// Waits for the hooks.
  ~HookWatch();

  /// For a coordinator that gives up, and may be unable to record why.
  void explain_crash(std::string_view cause) const;

 private:
  std::optional<Process> watcher_;
  Descriptor lifeline_;
};

/// The argument that makes flowrun a watcher. The store and the run's id follow it.
inline constexpr const char* watcher_flag = "--watch";
void watch_run(const fs::path& root, RunId run);

/// Calls the hooks of this user's runs that have lost their watchers too, as in a reboot.
void report_unwatched_runs(const StoreFolder& store);

}  // namespace flowrun
