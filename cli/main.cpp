#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "at/at.hpp"
#include "commands/commands.hpp"
#include "commands/table.hpp"
#include "console.hpp"
#include "running/signals.hpp"
#include "runtime/flow_source.hpp"
#include "runtime/hooks.hpp"
#include "runtime/python.hpp"

namespace flowrun::cli {
namespace {

constexpr std::string_view running = "Running";
constexpr std::string_view inspecting = "Inspecting";
constexpr std::string_view writing = "Writing flows";
constexpr std::string_view storing = "Keeping the store";
constexpr std::string_view setting_up = "Machines and setup";

constexpr auto command_table = std::to_array<CommandEntry>({
    {"run", commands::run, running, "Run a flow; the word `run` may be left out"},
    {"resume", commands::resume, running, "Run what failed, or what a change affects"},
    {"exec", commands::exec, running, "Run any command as a recorded run"},
    {"sweep", commands::sweep, running, "Tune the arguments of any command"},
    {"notebook", commands::notebook, running, "Start JupyterLab, here or on an executor"},
    {"cancel", commands::cancel, running, "Stop a run, so that it can be resumed"},
    {"schedule", commands::schedule, running, "Run a flow at set times, or after another"},
    {"runs", commands::runs, inspecting, "List runs"},
    {"show", commands::show, inspecting, "Describe a run, a foreach, a task or an artifact"},
    {"get", commands::get, inspecting, "Print or export an artifact"},
    {"logs", commands::logs, inspecting, "Print what tasks printed"},
    {"diff", commands::diff, inspecting, "Compare two runs"},
    {"trials", commands::trials, inspecting, "List the trials of a study"},
    {"ui", commands::ui, inspecting, "Browse the store in a web page"},
    {"report", commands::report, inspecting, "Write a run as one HTML file"},
    {"tensorboard", commands::tensorboard, inspecting, "Open a run's metrics in TensorBoard"},
    {"flows", commands::flows, writing, "List the flows that come with flowrun"},
    {"new", commands::create, writing, "Write a flow to start from"},
    {"check", commands::check, writing, "Report a flow's wiring errors"},
    {"graph", commands::graph, writing, "Draw a flow as DOT or Mermaid"},
    {"debug", commands::debug, writing, "Rerun one stored task in the foreground"},
    {"tag", commands::tag, storing, "Add, move and remove tags, and list who did"},
    {"export", commands::export_run, storing, "Write a whole run to one file"},
    {"import", commands::import_run, storing, "Add an exported run to this store"},
    {"rm", commands::rm, storing, "Remove runs"},
    {"gc", commands::gc, storing, "Free what no run needs, and remove old runs"},
    {"du", commands::du, storing, "Show what holds the store's space"},
    {"verify", commands::verify, storing, "Check the whole store for damage"},
    {"gpus", commands::gpus, setting_up, "List this machine's GPUs and who holds them"},
    {"machines", commands::machines, setting_up,
     "List or stop the cloud machines that flowrun started"},
    {"env", commands::env, setting_up, "Manage named conda environments"},
    {"doctor", commands::doctor, setting_up, "Check the store and the executors"},
    {"completion", commands::completion, setting_up, "Set up completion in bash or zsh"},
});

std::string usage() {
  std::string text =
      "Usage: flowrun FLOW [--PARAMETER VALUE]... [OPTION]...\n"
      "       flowrun COMMAND [ARGUMENT]...\n"
      "       flowrun --at EXECUTOR FLOW|COMMAND...\n"
      "       flowrun --version\n\n"
      "FLOW is a name from `flowrun flows`, an executable, or a .py or .cpp file.\n"
      "With --at, the store is on that executor's host, and a run goes on without this machine.\n";
  for (std::string_view group; const CommandEntry& entry : command_table) {
    if (std::exchange(group, entry.group) != entry.group) text += fmt::format("\n{}:\n", group);
    text += fmt::format("  {:<13}{}\n", entry.name, entry.summary);
  }
  return text +
         "\nAn ADDRESS is FLOW/RUN/TASK/ARTIFACT or its start, such as fanout/latest/join/total.\n"
         "Every flow and command takes --help.\n";
}

/// A closed one's number would go to the next file that is opened, which would then be printed to.
void fill_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

int dispatch(Arguments arguments) try {
  if (arguments.empty()) {
    tell(usage());
    return 2;
  }
  const std::string& word = arguments[0];
  if (word == "help" && arguments.size() > 1 && !arguments[1].starts_with('-') &&
      arguments[1] != "help")
    return dispatch(std::vector<std::string>{arguments[1], "--help"});
  if (word == "--help" || word == "-h" || word == "help") {
    print(usage());
    return 0;
  }
  if (word == "--version") {
    print("flowrun " FLOWRUN_VERSION "\n");
    return 0;
  }
  if (word == "--binding") {  // For the Python package.
    print(python::binding().native());
    return 0;
  }
  if (word == watcher_flag && arguments.size() == 3) {
    watch_run(arguments[1], parse_number<RunId>(arguments[2]).value());
    return 0;
  }
  if (word == "--at") return at::send(arguments.subspan(1));
  if (word == at::host_flag) return at::serve(arguments.subspan(1));
  const auto* entry = std::ranges::find(command_table, word, &CommandEntry::name);
  if (entry != command_table.end()) return entry->run(arguments.subspan(1));
  python::hand_over_if_for_metaflow(word, arguments.subspan(1));
  if (names_flow(word)) return commands::run(arguments);

  std::vector<std::string> words = shipped_flow_names();
  for (const CommandEntry& command : command_table) words.emplace_back(command.name);
  throw UsageError(fmt::format("there is no flow or command '{}'{}", word, suggest(word, words)));
} catch (const HelpWanted& help) {
  print(help_of(help.syntax));
  return 0;
}

}  // namespace

std::span<const CommandEntry> all_commands() { return command_table; }

}  // namespace flowrun::cli

int main(int argc, char** argv) try {
  // A run's threads hand tasks on to each other, so each must reuse the memory that another frees.
  ::mallopt(M_ARENA_MAX, 1);
  flowrun::cli::fill_standard_streams();
  return flowrun::cli::dispatch(std::vector<std::string>(argv + 1, argv + argc));
} catch (const std::exception& error) {
  flowrun::tell(std::string("flowrun: ") + error.what() + "\n");
  if (dynamic_cast<const flowrun::Interrupted*>(&error)) return flowrun::cli::interrupted_status;
  return dynamic_cast<const flowrun::UsageError*>(&error) ? 2 : 1;
}
