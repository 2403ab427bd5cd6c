#pragma once

#include <flowrun/support/process.hpp>

// A conda environment is known by its recipe: the text of its environment file.

namespace flowrun {

/// The name of its folder, the same on every host.
std::string environment_id(std::string_view recipe);

/// A shell command that installs it in `parent`/ID unless it is there. It is safe to interrupt, and
/// to run twice at once. `parent` is a word of shell that gives an absolute path.
std::string install_script(std::string_view recipe, std::string_view parent);

bool is_installed(std::string_view recipe, const fs::path& parent);

/// Runs that script here, and gives the folder. The tool's output goes to standard error or, if it
/// is `quiet`, only into the exception of a failure.
fs::path install_environment(std::string_view recipe, const fs::path& parent, bool quiet);

/// What `conda activate` would change, including what packages' own scripts set.
EnvironmentChanges activation_of(const fs::path& folder);

}  // namespace flowrun
