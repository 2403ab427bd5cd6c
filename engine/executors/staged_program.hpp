#pragma once

#include <optional>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// Makes a store's copy of an executable runnable. An installed program looks for its libraries in
/// `../lib` from where it is, so its copy is run from a folder that has a link to them there.
class StagedProgram {
 public:
  /// That folder is made in `scratch`, and only if there is a `../lib` from `original`,
  /// which may itself be gone.
  StagedProgram(fs::path copy, const fs::path& original, const fs::path& scratch);

  const fs::path& path() const { return path_; }
  /// Dates the folder anew, since `gc` removes scratch that is older than every live run.
  void renew() const;

 private:
  std::optional<TemporaryFolder> folder_;
  fs::path path_;
};

}  // namespace flowrun
