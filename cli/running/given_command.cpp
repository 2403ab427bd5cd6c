#include "running/given_command.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>

namespace flowrun::cli {

void declare_step_options(CommandLine& line, RunOptions& options, const std::string& step) {
  const auto sets = [&](const std::string& start) {
    return [&options, prefix = step + "." + start](const std::string& text) {
      options.overrides.push_back(prefix + text);
    };
  };
  line.flag("--gpu", [set = sets("gpus=")] { set("1"); }, "The same as --gpus 1");
  line.option("--gpus", "N", sets("gpus="),
              "Lease whole GPUs, or a fraction of one; without, the command sees none");
  line.option("--cpus", "N", sets("cpus="), "The command's thread count");
  line.option("--memory", "SIZE", sets("memory="), "Stop it if it uses more, such as 4GiB");
  line.option("--timeout", "DURATION", sets("timeout="),
              "Stop an attempt after so long, such as 30s or 2h");
  line.option("--retries", "N", sets("retries="), "Further attempts after a failure");
  line.option("--var", "NAME=VALUE", sets("env."), "Set an environment variable");
  line.option("--secret", "NAME", sets("secret="), "Keep this variable's value out of the logs");
  options.declare_common(line);
}

std::vector<std::string> parse_command(CommandLine& line, Arguments arguments) {
  const auto separator = std::ranges::find(arguments, "--");
  const bool has_command = separator != arguments.end() && separator + 1 != arguments.end();
  if (!has_command &&
      std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") == 0)
    throw UsageError("give the command after --, as in: -- python train.py");
  line.parse({arguments.begin(), separator});
  return {separator + 1, arguments.end()};
}

std::string as_list(const std::vector<std::string>& words) try {
  return Document(words).dump();
} catch (const Document::exception&) {
  throw UsageError("the command and its options must be UTF-8");
}

int launch_built_in(const std::string& flow, const RunOptions& options,
                    const std::vector<std::string>& command,
                    std::vector<GivenParameter> parameters) {
  const bool is_filled_in_later = command[0].find('{') != std::string::npos;
  if (!is_filled_in_later && !find_program(command[0]))
    throw UsageError(fmt::format("cannot find a program '{}' to run", command[0]));
  parameters.push_back({"command", as_list(command)});
  parameters.push_back({"folder", fs::current_path()});
  Detachment detachment(options.detach);
  return Launcher(StoreFolder::locate(), *built_in_flow(flow))
      .launch(options, parameters, std::nullopt, detachment);
}

}  // namespace flowrun::cli
