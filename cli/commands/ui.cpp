#include "commands/commands.hpp"
#include "inspecting/browser.hpp"
#include "web/helper.hpp"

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

}  // namespace flowrun::cli::commands
