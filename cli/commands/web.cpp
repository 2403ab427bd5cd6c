
#include <fmt/format.h>

#include "commands/commands.hpp"
#include "inspecting/browser.hpp"
#include "runtime/flow_source.hpp"

namespace flowrun::cli::commands {
namespace {

/// Throws unless the store has it. A run gets its number, so that the link stays true.
std::string checked_address(const std::string& text) {
  if (text.empty()) return text;
  Browser browser;
  const Address address = Address::parse(text);
  const RunRecord run = browser.run(address);
  if (address.run.empty()) return run.flow;
  if (address.task.empty()) return run.name();
  if (address.artifact.empty()) return run.name() + "/" + browser.task(run, address.task).name;
  browser.artifact(address);
  return run.name() + "/" + address.task + "/" + address.artifact;
}

fs::path report_path(const RunRecord& run, fs::path asked) {
  if (asked.empty() || fs::is_directory(asked))
    return asked /= fmt::format("{}-{}.html", run.flow, run.number);
  const fs::path folder = fs::absolute(asked).parent_path();
  if (!fs::is_directory(folder)) throw UsageError("there is no folder " + folder.native());
  return asked;
}

}  // namespace
namespace {

/// Replaces this process with `flowrun-web`, which is built on first use. Being apart, the server
/// and the page add nothing to the first build or to the start of other commands.
[[noreturn]] void become_web_helper(std::vector<std::string> arguments) {
  const Build build = Build::own();
  build.make("flowrun-web");
  arguments.insert(arguments.begin(), build.program("flowrun-web"));
  replace_process({.arguments = std::move(arguments)});
}

}  // namespace

int ui(Arguments arguments) {
  CommandLine line("ui [ADDRESS] [--port N]",
                   "Serves a read-only web page of the store on 127.0.0.1, until Ctrl-C.");
  std::string text;
  std::optional<int> port;
  line.positional("ADDRESS", text, "The flow, run, task or artifact that the link opens", false);
  line.option("--port", "N", into_port(port),
              "The port on 127.0.0.1, or 0 for a free one (default: 8321 if it is free)");
  line.parse(arguments);

  become_web_helper({"serve", port ? std::to_string(*port) : "", checked_address(text)});
}

int report(Arguments arguments) {
  CommandLine line("report [RUN] [-o FILE]", "Writes a run as one self-contained HTML file.");
  std::string address;
  std::string output;
  line.positional("RUN", address, optional_run_help, false);
  line.option("-o,--output", "FILE", into(output),
              "Where to write it, or - for standard output (default: FLOW-NUMBER.html)");
  line.parse(arguments);

  const RunRecord run = Browser().run_only(address);
  become_web_helper(
      {"report", run.name(), output == "-" ? output : report_path(run, output).native()});
}

}  // namespace flowrun::cli::commands
