#pragma once

#include <set>
#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// Paths are relative to the folder where the command runs, or absolute for files outside it.
struct CommandFiles {
  std::set<std::string> names;
  /// The files that only match a word with a variable or a wildcard in it.
  std::set<std::string> guessed;
};

/// The files that count as a command's code: those that its words or its shell scripts name, and
/// the project's modules that its Python imports.
CommandFiles files_of_command(const std::vector<std::string>& words, const fs::path& folder,
                              const std::string& python_path);

/// Whether the name is that of a script or of settings, which people write and commands do not.
bool is_source(const fs::path& name);

/// The files below `folder` that may be stored or sent, and the links there that cannot be
/// followed. They are those that git does not ignore, by any of its rules. The folder's
/// .flowrunignore names more, and with `!PATTERN` overrules git. If `only` is not empty, only those
/// paths are looked at.
std::vector<fs::path> files_not_ignored(const fs::path& folder,
                                        const std::vector<std::string>& only = {});

}  // namespace flowrun
