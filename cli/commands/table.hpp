#pragma once

#include "command_line.hpp"

namespace flowrun::cli {

struct CommandEntry {
  std::string_view name;
  int (*run)(Arguments);
  /// The heading that the command stands under in the help.
  std::string_view group;
  std::string_view summary;
};

/// Every command, in the order of the help. Only the `flowrun` program defines it.
std::span<const CommandEntry> all_commands();

}  // namespace flowrun::cli
