#include "running/given_command.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>

#include "running/signals.hpp"

namespace flowrun::cli {

GivenCommand::GivenCommand(CommandLine& line, RunOptions& options, std::string flow,
                           const std::string& step)
    : line_(&line), options_(&options) {
  options.flow = std::move(flow);
  const auto sets = [&](const std::string& start) {
    return [&options, prefix = step + "." + start](const std::string& text) {
      options.overrides.push_back(prefix + text);
    };
  };
  line.group("Resource options");
  line.flag("--gpu", [set = sets("gpus=")] { set("1"); }, "The same as --gpus 1");
  line.option("--gpus", "N", sets("gpus="),
              "Lease whole GPUs, or a fraction of one (default: none)");
  line.option("--cpus", "N", sets("cpus="), "Cores to reserve, and its thread count");
  line.option("--memory", "SIZE", sets("memory="), "Stop it if it uses more, such as 4GiB");
  line.option("--timeout", "DURATION", sets("timeout="),
              "Stop an attempt after so long, such as 30s or 2h");
  line.group("Command options");
  line.option("--grace", "DURATION", sets("grace="),
              "The time to save between SIGTERM and SIGKILL (default: 30s)");
  line.option("--retries", "N", sets("retries="), "Further attempts after a failure");
  line.option("--var", "NAME=VALUE", sets("env."), "Set an environment variable");
  line.option("--secret", "NAME", sets("secret="),
              "Store this variable's value nowhere, even if it is in the command");
  options.declare_upload_limit(line);
  line.option("--input", "PATH", into(options.inputs),
              "Send this file or folder along, though it is ignored");
  line.flag("--no-upload", options.no_upload, "Send nothing of this folder");
  options.declare_common(line);
}

const std::vector<std::string>& GivenCommand::parse(Arguments arguments) {
  const auto separator = std::ranges::find(arguments, "--");
  const bool has_command = separator != arguments.end() && separator + 1 != arguments.end();
  if (!has_command &&
      std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") == 0)
    throw UsageError("give the command after --, as in: -- python train.py");
  line_->parse({arguments.begin(), separator});
  return options_->command = {separator + 1, arguments.end()};
}

int GivenCommand::launch(std::vector<GivenParameter> parameters) {
  options_->parameters = std::move(parameters);
  Detachment detachment(options_->detach);
  Launcher launcher(*options_);
  return cli::launch(launcher, *options_, detachment);
}

}  // namespace flowrun::cli
