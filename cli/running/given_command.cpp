#include "running/given_command.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>

#include "running/job_options.hpp"
#include "running/secrets.hpp"

namespace flowrun::cli {

GivenCommand::GivenCommand(CommandLine& line, RunOptions& options, std::string flow,
                           std::string step)
    : line_(&line), options_(&options), flow_(std::move(flow)), step_(std::move(step)) {
  const auto sets = [&](const std::string& start) {
    return [&options, prefix = step_ + "." + start](const std::string& text) {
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
  line.option(
      "--secret", "NAME",
      [this, set = sets("secret=")](const std::string& name) { set(secrets_.emplace_back(name)); },
      "Store this variable's value nowhere, even if it is in the command");
  options.declare_upload_limit(line);
  line.option("--input", "PATH", into(inputs_),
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
  return words_ = {separator + 1, arguments.end()};
}

std::string as_list(const std::vector<std::string>& words) try {
  return Document(words).dump();
} catch (const Document::exception&) {
  throw UsageError("the command and its options must be UTF-8");
}

int GivenCommand::launch(std::vector<GivenParameter> parameters) {
  if (options_->no_upload && !inputs_.empty())
    throw UsageError("give either --input or --no-upload");
  for (const std::string& change :
       overrides_for_credentials(words_, Secrets::from_variables(secrets_)))
    options_->overrides.push_back(step_ + "." + change);
  Detachment detachment(options_->detach);
  Launcher launcher(Config::load(), *built_in_flow(flow_));
  Job job = launcher.plan_job(*options_, {});
  const Plan::Node step = *job.plan.find_step(step_);
  const bool is_as_here = !step.is_remote() && step.options.conda.empty();
  if (is_as_here && words_[0].find('{') == std::string::npos && !find_program(words_[0]))
    throw UsageError(fmt::format("cannot find a program '{}' to run", words_[0]));
  if (step.is_remote() && step.options.conda.empty() && nonempty_variable("CONDA_PREFIX"))
    use_active_environment(job, step_);

  for (std::string& word : words_) word = job.resources.secrets.with_placeholders(word);
  parameters.push_back({"command", as_list(words_)});
  parameters.push_back({"folder", fs::current_path()});
  parameters.push_back({"input", as_list(inputs_)});
  return launcher.launch(std::move(job), *options_, parameters, detachment);
}

}  // namespace flowrun::cli
