#pragma once

#include <optional>
#include <string>

#include <flowrun/support/process.hpp>

namespace flowrun::cli {

/// A CMake build folder of flowrun, or the same layout in `libexec/flowrun` of an installation.
class Build {
 public:
  /// The one that this program is from.
  static Build own();
  /// The launcher's build with CUDA, which may not exist yet. Nothing without a launcher.
  static std::optional<Build> with_cuda();

  fs::path program(const std::string& name) const { return folder_ / "bin" / name; }
  /// Where it describes itself: its flows, and how to compile one.
  fs::path share() const { return folder_ / "share/flowrun"; }
  /// Of an installation: the folder with its `include` and `lib`.
  fs::path prefix() const { return folder_.parent_path().parent_path(); }
  /// Has the launcher bring a target up to date. Without a launcher, building is the user's job.
  void make(const std::string& target) const;

 private:
  Build(fs::path folder, EnvironmentChanges variant)
      : folder_(std::move(folder)), variant_(std::move(variant)) {}

  fs::path folder_;
  EnvironmentChanges variant_;
};

}  // namespace flowrun::cli
