#include "commands/commands.hpp"
#include "flow/entry.hpp"
#include "running/launch.hpp"
#include "running/parameters.hpp"

namespace flowrun::cli::commands {

namespace {

bool makes_remote_calls(const fs::path& executable) {
  // Searching is quicker than starting it, and is right for nearly every flow.
  if (MappedFile(executable).bytes().find(remote_function_parameter) == std::string_view::npos)
    return false;
  return std::ranges::count(FlowProgram(executable).plan().parameters, remote_function_parameter,
                            &Plan::Parameter::name) > 0;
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
  if (!scanned.target) line.parse(scanned.own);  // It answers --help, or asks for the flow.
  const FlowSource source = find_flow(scanned.target.value_or(flow));
  if (!scanned.has(remote_call_flag) && makes_remote_calls(source.executable))
    become_program(source, arguments, *scanned.target);
  if (scanned.wants_help()) {
    line.footer(describe_parameters(checked_plan(source)));
    line.parse(std::vector<std::string>{"--help"});
  }

  Detachment detachment(scanned.has("--detach"));
  Launcher launcher(Config::load(), source);
  const SortedArguments sorted = sort_arguments(arguments, line, &launcher.plan());
  line.parse(sorted.own);
  return launcher.launch(launcher.plan_job(options, {}), options, sorted.parameters, detachment);
}

}  // namespace flowrun::cli::commands
