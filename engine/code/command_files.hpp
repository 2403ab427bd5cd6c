#pragma once

#include <set>
#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// The files that count as a command's code: those that its words or its shell scripts name, and
/// the project's modules that its Python imports. Each is named from `folder`, where the command
/// runs, or by its whole path if it is outside.
std::set<std::string> files_of_command(const std::vector<std::string>& words,
                                       const fs::path& folder);

/// Whether the name is that of a script or of settings, which people write and commands do not.
bool is_source(const fs::path& name);

}  // namespace flowrun
