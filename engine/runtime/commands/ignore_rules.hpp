#pragma once

#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// The files below `folder` that may be stored or sent, and the links there that cannot be
/// followed. They are those that git does not ignore, by any of its rules. The folder's
/// .flowrunignore names more, and with `!PATTERN` overrules git. If `only` is not empty, only those
/// paths are looked at.
std::vector<fs::path> files_not_ignored(const fs::path& folder,
                                        const std::vector<std::string>& only = {});

}  // namespace flowrun
