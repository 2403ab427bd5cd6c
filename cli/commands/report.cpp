#include <fmt/format.h>

#include "commands/commands.hpp"
#include "inspecting/browser.hpp"
#include "web/helper.hpp"

namespace flowrun::cli::commands {
namespace {

fs::path report_path(const RunRecord& run, fs::path asked) {
  if (asked.empty() || fs::is_directory(asked))
    return asked /= fmt::format("{}-{}.html", run.flow, run.number);
  const fs::path folder = fs::absolute(asked).parent_path();
  if (!fs::is_directory(folder)) throw UsageError("there is no folder " + folder.native());
  return asked;
}

}  // namespace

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
