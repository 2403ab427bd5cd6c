#include "running/launch.hpp"

#include <csignal>

#include <fmt/format.h>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/units.hpp>

#include "console.hpp"
#include "inspecting/run_json.hpp"
#include "running/display.hpp"

namespace flowrun::cli {
namespace {

/// The exit status that a shell would have seen, or 124 for a timeout.
int exec_status(const Failure& failure) {
  switch (failure.kind) {
    case Failure::Kind::timeout:
      return 124;
    case Failure::Kind::signal:
      return 128 + failure.code;
    case Failure::Kind::out_of_memory:
      return 128 + SIGKILL;
    case Failure::Kind::exit:
      return failure.code == 0 ? 1 : failure.code;
    default:
      return 1;
  }
}

}  // namespace

int launch(Launcher& launcher, const RunOptions& options, Detachment& detachment) {
  Display display(options.json, detachment);
  if (options.dry_run) {
    print_forecast(launcher.forecast(options, display), options.json);
    return 0;
  }
  const RunRecord run = launcher.run(options, display);
  const bool is_command = run.source == "exec";
  Browser browser(launcher.store());
  std::string summary = summarize(browser, run, display.tally(), is_command);
  if (const auto cost = launcher.catalog().bill(run).total; cost && cost->seconds > 0) {
    summary += fmt::format("Machine time: {}; estimated cost: {}\n",
                           format_duration(Seconds(cost->seconds)), cost->describe());
  }
  display.close(run, summary,
                options.json ? json_text(run_with_tasks_json(browser, run), 2) + "\n" : "");

  if (run.status == Status::succeeded) return 0;
  if (run.status == Status::cancelled && display.interrupts() == 0 && !run.error.empty()) return 1;
  if (run.status == Status::cancelled)
    return display.is_cut_off() ? 128 + SIGPIPE : interrupted_status;
  const std::vector<TaskRecord>& failed = display.tally().failed;
  return is_command && !failed.empty() ? exec_status(*browser.last_attempt(failed[0])->failure) : 1;
}

}  // namespace flowrun::cli
