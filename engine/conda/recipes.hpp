#pragma once

#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// Stands for a copy of the environment that was active when a run began.
inline constexpr const char* active_environment = "active";

/// Where `flowrun env create` keeps recipes, each as NAME.yml.
fs::path recipe_folder();
std::vector<std::string> recipe_names();
/// Throws a `UsageError` if there is none of that name.
std::string named_recipe(const std::string& name);
/// Where environments are installed on this machine.
fs::path environment_folder();

/// The exact packages of an installed environment, those from pip included.
std::string recipe_of_environment(const fs::path& folder);

/// The shared libraries that a program loads.
std::vector<fs::path> libraries_of(const fs::path& program);
/// The exact conda packages that these come from. Any other library is left to the host.
std::string recipe_for_libraries(const std::vector<fs::path>& libraries);

}  // namespace flowrun
