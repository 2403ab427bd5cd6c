#pragma once

#include <string>
#include <vector>

#include "docs/page.hpp"

namespace flowrun::testing {

/// A command line of a block, and what the block shows of its output.
struct ShellLine {
  std::string text;
  std::vector<std::string> output{};
};

/// Every line of an `sh` block, and those after `$ ` in a `console` block. Other blocks have none.
std::vector<ShellLine> shell_lines(const Block& block);

/// The arguments of each call of flowrun in a command line, up to any `--`.
std::vector<std::vector<std::string>> flowrun_calls(const std::string& line);

/// Whether `printed` is what a page shows. A line `...` there stands for any lines. Times, memory
/// and the width of gaps may differ.
bool is_as_shown(const std::vector<std::string>& shown, const std::string& printed);

}  // namespace flowrun::testing
