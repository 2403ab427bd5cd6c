#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <flowrun/support/process.hpp>

#include "model/code.hpp"
#include "model/plan.hpp"
#include "store/store_folder.hpp"

namespace flowrun {

/// A CMake build folder of flowrun, or the same layout in `libexec/flowrun` of an installation.
class Build {
 public:
  /// The build that this program is from.
  static Build own();
  /// The launcher's build with CUDA, which may not exist yet. Nothing without a launcher.
  static std::optional<Build> with_cuda();

  fs::path program(const std::string& name) const { return folder_ / "bin" / name; }
  /// The folder where the build lists its flows, and says how to compile a flow.
  fs::path share() const { return folder_ / "share/flowrun"; }
  /// The folder with an installation's `include` and `lib`.
  fs::path prefix() const { return folder_.parent_path().parent_path(); }
  /// Has the launcher bring a target up to date. Without a launcher, building is the user's job.
  void make(const std::string& target) const;

 private:
  Build(fs::path folder, EnvironmentChanges variant)
      : folder_(std::move(folder)), variant_(std::move(variant)) {}

  fs::path folder_;
  EnvironmentChanges variant_;
};

struct ShippedFlow {
  std::string name;
  std::string summary;
};
std::vector<ShippedFlow> shipped_flows();
std::vector<std::string> shipped_flow_names();

/// A flow that is built and up to date.
struct FlowSource {
  /// A name or path that finds the flow again from any folder.
  std::string reference;
  /// For a Python flow, the bundle of its code.
  fs::path executable;
  /// Holds a bundle that was just packed.
  std::shared_ptr<TemporaryFolder> folder{};
  /// For a C++ file that was just compiled, as in `ProgramCode`.
  std::map<std::string, std::string> sources{};
};

/// Whether the word is a shipped flow's name, or is meant as a path.
bool names_flow(const std::string& word);
/// Takes a shipped flow's name, an executable, or a C++ or Python file, and builds it if need be.
/// `earlier` is the program of the run that is resumed.
FlowSource find_flow(const std::string& word, bool was_a_flow = false,
                     const fs::path& earlier = {});
/// Where a file that a run used is now, if its project has been copied or moved with the store.
std::string place_now(const std::string& path, const RunRecord& run, const StoreFolder& store);
/// A stored run's flow as it is now or, if that is gone, as it was.
FlowSource find_flow_of(const RunRecord& run, const StoreFolder& store);
/// The flow whose step is borrowed, built if need be.
FlowSource find_lender(const Borrowing& borrowing);
/// What starts the flow in this file, which is an executable or a bundle.
std::vector<std::string> command_of(const fs::path& file);
/// The plan of a flow that is not about to run. Throws if it has wiring errors.
Plan checked_plan(const FlowSource& source);
/// The flow behind one of flowrun's own commands, such as "exec".
std::optional<FlowSource> built_in_flow(const std::string& name);
/// Where the flow with this reference is or was. Nothing is built.
fs::path expected_executable(const std::string& reference);

/// The same flow from another build, unless it was given as an executable.
std::optional<FlowSource> rebuild_in(const Build& build, const FlowSource& source);

}  // namespace flowrun
