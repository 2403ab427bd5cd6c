#include <fmt/ranges.h>

#include <flowrun/artifacts/document.hpp>
#include <flowrun/artifacts/inspect.hpp>

#include "commands/commands.hpp"
#include "model/parameter_text.hpp"
#include "running/launch.hpp"
#include "running/run_options.hpp"
#include "running/signals.hpp"
#include "runtime/runtime.hpp"

namespace flowrun::cli::commands {
namespace {

std::string placeholder_for(const std::string& type) {
  static const std::map<std::string, std::string> by_type{
      {"bool", ""},      {"string", "TEXT"}, {"file", "FILE"},       {"directory", "FOLDER"},
      {"f32", "NUMBER"}, {"f64", "NUMBER"},  {"seconds", "DURATION"}};
  if (by_type.contains(type)) return by_type.at(type);
  if (addressed_type(type)) return "ADDRESS";
  if (type.size() <= 3) return "N";
  return element_type(type) ? "LIST" : "JSON";
}

std::string describe_parameters(const Plan& plan) {
  const ArtifactStore no_store(BlobStore(""), "");  // A default holds no artifact.
  std::string text =
      fmt::format("\nParameters of {}:{}\n", plan.flow, plan.parameters.empty() ? " none" : "");
  for (const Plan::Parameter& parameter : plan.parameters) {
    const std::string& type = plan.values[parameter.value].type;
    const std::string value = parameter.choices.empty()
                                  ? placeholder_for(type)
                                  : fmt::to_string(fmt::join(parameter.choices, "|"));
    std::string fallback = "required";
    if (parameter.fallback) {
      const Document given = from_cbor(*parameter.fallback);
      fallback =
          "default: " + preview_of(no_store, addressed_type(type) ? given["address"] : given);
    }
    text += help_row(
        fmt::format("    --{} {}", parameter.name, value),
        fmt::format("{}{}({})", parameter.help, parameter.help.empty() ? "" : " ", fallback));
  }
  return text;
}

bool makes_remote_calls(const Plan& plan) {
  return plan.find_parameter(remote_function_parameter) != nullptr;
}

[[noreturn]] void become_program(const FlowSource& source, Arguments arguments,
                                 const std::string& given_as) {
  Command command{.arguments = {arguments.begin(), arguments.end()},
                  .environment = {{"FLOWRUN_PROGRAM", this_program()},
                                  {"FLOWRUN_CALLER", fs::canonical(source.executable)},
                                  {"FLOWRUN_CALLER_SOURCE", source.reference}}};
  command.arguments.erase(std::ranges::find(command.arguments, given_as));
  command.arguments.insert(command.arguments.begin(), source.executable);
  replace_process(command);
}

}  // namespace

int run(Arguments arguments) {
  CommandLine line("[run] FLOW [--PARAMETER VALUE]... [OPTION]...",
                   "Runs a flow, and stores what each task returns.");
  std::string flow;
  RunOptions options;
  line.positional("FLOW", flow, flow_help);
  options.declare_for_flow(line);
  line.internal_flag(remote_call_flag);

  const SortedArguments scanned = sort_arguments(arguments, line);
  if (!scanned.target) line.parse(scanned.own);  // Answers --help, or asks for the flow.
  options.flow = scanned.target.value_or(flow);
  if (scanned.wants_help()) {
    const FlowSource source = find_flow(options.flow);
    const Plan plan = checked_plan(source);
    if (makes_remote_calls(plan)) become_program(source, arguments, options.flow);
    line.footer(describe_parameters(plan));
    line.parse(std::vector<std::string>{"--help"});
  }

  Detachment detachment(scanned.has("--detach"));
  std::optional<Launcher> launcher(options);
  if (makes_remote_calls(launcher->plan()) && !scanned.has(remote_call_flag)) {
    const FlowSource source = launcher->source();
    launcher.reset();
    become_program(source, arguments, options.flow);
  }
  const SortedArguments sorted = sort_arguments(arguments, line, &launcher->plan());
  line.parse(sorted.own);
  options.parameters = sorted.parameters;
  return launch(*launcher, options, detachment);
}

int resume(Arguments arguments) {
  CommandLine line("resume [RUN] [--PARAMETER VALUE]... [OPTION]...",
                   "Starts a new run that takes over an earlier one's parameters, seed and "
                   "options, and reuses every finished task whose inputs and code are the same.");
  std::string address;
  RunOptions options;
  line.positional("RUN", address, optional_run_help, false);
  line.option("--flow", "FLOW", into(options.moved_flow), "Where the flow is now, if it has moved");
  line.option("--from", "STEP", into(options.from), "Run this step again, and all that follows it");
  line.option("--reuse", "STEP|all", into(options.reuse),
              "Keep this step's results and checkpoints though its code has changed");
  line.flag("--strict", options.strict, "Run again what an earlier --reuse kept from older code");
  options.declare_upload_limit(line);
  options.declare_for_flow(line);

  const SortedArguments scanned = sort_arguments(arguments, line);
  if (scanned.wants_help()) line.parse(std::vector<std::string>{"--help"});
  Detachment detachment(scanned.has("--detach"));

  options.run = scanned.target.value_or("");
  options.moved_flow = scanned.value_of("--flow");
  Launcher launcher(options);
  const SortedArguments sorted = sort_arguments(arguments, line, &launcher.plan());
  line.parse(sorted.own);
  options.parameters = sorted.parameters;
  return launch(launcher, options, detachment);
}

int cancel(Arguments arguments) {
  CommandLine line(
      "cancel RUN",
      "Stops a run's tasks, and waits until they are gone. What has finished is kept.");
  RunRequest request;
  line.positional("RUN", request.run, run_help);
  line.parse(arguments);

  RunObserver observer;
  flowrun::cancel(request, observer);
  return 0;
}

}  // namespace flowrun::cli::commands
