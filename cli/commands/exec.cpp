#include <algorithm>

#include <fmt/format.h>

#include "commands/commands.hpp"
#include "running/given_command.hpp"

namespace flowrun::cli::commands {
namespace {

/// An output is stored under the last part of its path.
/// One in this folder must be relative to be found in a copy, unless the command names it in full.
void normalize_outputs(std::vector<std::string>& outputs, const std::vector<std::string>& command) {
  const fs::path here = fs::current_path();
  const bool names_this_folder = std::ranges::any_of(command, [&](const std::string& word) {
    return word.find(here.native()) != std::string::npos;
  });
  std::set<fs::path> names;
  for (std::string& output : outputs) {
    fs::path path = fs::path(output).lexically_normal();
    if (!names_this_folder && path.native().starts_with(here.native() + "/"))
      path = path.lexically_relative(here);
    if (!path.has_filename()) path = path.parent_path();
    const fs::path name = path.filename();
    if (name.empty() || name == "." || name == "..")
      throw UsageError(fmt::format("--output '{}' has no name to be stored under", output));
    if (!names.insert(name).second)
      throw UsageError("two outputs would both be called " + name.native());
    output = path;
  }
}

}  // namespace

int exec(Arguments arguments) {
  CommandLine line("exec [OPTION]... -- COMMAND...",
                   "Runs a command as a run of the flow `exec`, and exits with its status. Its "
                   "input and output pass through unchanged.");
  RunOptions options;
  std::vector<std::string> outputs;
  line.option("-o,--output", "PATH", into(outputs),
              "Keep a file or folder that it writes, as exec/RUN/command/NAME");
  GivenCommand command(line, options, "exec", "command");

  normalize_outputs(outputs, command.parse(arguments));
  return command.launch({{"outputs", as_list(outputs)}});
}

}  // namespace flowrun::cli::commands
