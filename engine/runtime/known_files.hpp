#pragma once

#include <flowrun/artifacts/store.hpp>

#include "store/finder.hpp"

namespace flowrun {

/// Stores the files and folders that are given as parameters. It notes each file's stamp, and does
/// not read a file again while that is the same and a run still has the file as a parameter.
class KnownFiles {
 public:
  /// The process must be among the store's users, which keeps runs whole that are removed
  /// meanwhile.
  KnownFiles(Finder& finder, ArtifactStore& store) : finder_(&finder), store_(&store) {}

  /// `parameter` makes the parameter's artifact of those of the paths.
  Artifact save(const std::vector<std::string>& paths, bool are_folders,
                FunctionRef<Artifact(std::span<const Artifact>)> parameter);

 private:
  struct Note;
  Note save(const fs::path& path, bool is_folder, const Note& earlier);
  fs::path note_file(const fs::path& path) const;
  Note note_on(const fs::path& path);

  Finder* finder_;
  ArtifactStore* store_;
};

}  // namespace flowrun
