#include "commands/commands.hpp"
#include "runtime/runtime.hpp"

namespace flowrun::cli::commands {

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
