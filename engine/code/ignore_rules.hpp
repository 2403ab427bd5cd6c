#pragma once

#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// The files below `folder` that may be stored or sent: those that no .gitignore names, nor the
/// folder's .flowrunignore. If `only` is not empty, only the files with those paths are looked at.
std::vector<fs::path> files_not_ignored(const fs::path& folder,
                                        const std::vector<std::string>& only = {});

}  // namespace flowrun
