#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>

#include "commands/commands.hpp"
#include "running/exec_flow.hpp"
#include "running/launch.hpp"

namespace flowrun::cli::commands {
namespace {

/// As `parse_typed` reads it back.
std::string as_list(const std::vector<std::string>& words) try {
  return Document(words).dump();
} catch (const Document::exception&) {
  throw UsageError("the command and its outputs must be UTF-8");
}

/// An output is stored under the last part of its path.
void normalize_outputs(std::vector<std::string>& outputs) {
  std::set<fs::path> names;
  for (std::string& output : outputs) {
    fs::path path = fs::path(output).lexically_normal();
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
  bool one_gpu = false;
  const auto policy = [&](const std::string& key, const std::string& value, const std::string& help,
                          const std::string& prefix = "") {
    line.option(
        "--" + key, value,
        [&options, start = prefix.empty() ? key + "=" : prefix](const std::string& text) {
          options.overrides.push_back(start + text);
        },
        help);
  };
  line.flag("--gpu", one_gpu, "The same as --gpus 1");
  policy("gpus", "N", "Lease whole GPUs, or a fraction of one; without, the command sees none");
  policy("cpus", "N", "The command's thread count (default: all cores)");
  policy("memory", "SIZE", "Stop it if it uses more, such as 4GiB");
  policy("timeout", "DURATION", "Stop an attempt after so long, such as 30s or 2h");
  policy("retries", "N", "Further attempts after a failure");
  policy("env", "NAME=VALUE", "Set a variable", "env.");
  policy("secret", "NAME", "Keep this variable's value out of the logs");
  line.option("--output", "PATH", into(outputs), "Keep a file or folder as exec/RUN/command/NAME");
  options.declare_common(line);

  const auto separator = std::ranges::find(arguments, "--");
  const bool has_command = separator != arguments.end() && separator + 1 != arguments.end();
  if (!has_command && !sort_arguments(arguments, line).wants_help()) {
    throw UsageError("give the command after --, as in: flowrun exec --gpu -- python train.py");
  }
  line.parse({arguments.begin(), separator});
  const std::vector<std::string> command(separator + 1, arguments.end());
  if (!find_program(command[0]))
    throw UsageError(fmt::format("cannot find a program '{}' to run", command[0]));
  if (one_gpu) options.overrides.insert(options.overrides.begin(), "gpus=1");
  normalize_outputs(outputs);

  Detachment detachment(options.detach);
  return Launcher(StoreFolder::locate(), {exec_flow_name, this_program()})
      .launch(options,
              {{"command", as_list(command)},
               {"outputs", as_list(outputs)},
               {"folder", fs::current_path()}},
              std::nullopt, detachment);
}

}  // namespace flowrun::cli::commands
