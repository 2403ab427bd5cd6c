#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <flowrun/step_options.hpp>

// What names and options are allowed, whether a flow, a flag or a file gives them.

namespace flowrun {

/// What is wrong with these options, a sentence each.
std::vector<std::string> faults_in(const StepOptions& options);

/// Names appear as flags, and in addresses, where '/' and '.' are separators. `extra` allows more.
bool is_valid_name(std::string_view name, std::string_view extra = "");

/// Whether no flow may have a parameter of this name, because a run option has it.
bool is_reserved_option(std::string_view name);

}  // namespace flowrun
