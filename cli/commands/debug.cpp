#include "runtime/debug.hpp"

#include <fmt/format.h>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"
#include "running/signals.hpp"
#include "store/store_users.hpp"

namespace flowrun::cli::commands {
namespace {

struct DebugObserver final : RunObserver {
  void prepared() override { catch_interrupts(); }
  /// Once the task has started, Ctrl-C is for it, or for gdb.
  int interrupts() override { return has_started ? 0 : interrupt_count(); }
  void started(const TaskRecord& /*task*/, const AttemptRecord& /*attempt*/) override {
    has_started = true;
  }
  void waiting(const TaskRecord& task, const std::string& reason) override {
    told(fmt::format("{} waits for {}\n", task.name, reason));
  }
  void settled(const TaskRecord& task, const std::optional<AttemptRecord>& last) override {
    outcome = task;
    failure = last.value().failure;
  }

  bool has_started = false;
  std::optional<TaskRecord> outcome;
  std::optional<Failure> failure;
};

}  // namespace

int debug(Arguments arguments) {
  CommandLine line("debug TASK [OPTION]...",
                   "Runs a stored task again in the foreground, on its real inputs, seed and "
                   "checkpoint, with today's code and no limits. No run changes.");
  std::string text;
  bool under_gdb = false;
  DebugOptions options;
  line.positional("TASK", text, "FLOW/RUN/TASK");
  line.flag("--gdb", under_gdb, "Start it in gdb");
  line.flag("--original", options.original, "Use the executable that the task ran in");
  line.parse(arguments);

  const Address address = Address::parse(text);
  if (address.task.empty() || !address.artifact.empty())
    throw UsageError("give a task, as FLOW/RUN/TASK");
  if (under_gdb && !find_program("gdb")) throw UsageError("gdb is not on PATH");
  Browser browser;
  const RunRecord run = browser.run(address);
  use_store(browser.store());
  const TaskRecord task = browser.task(run, address.task);
  if (!task.key)
    throw UsageError(fmt::format("{} never got its inputs in {}", task.name, run.name()));

  if (under_gdb) options.debugger = {"gdb", "--quiet", "-ex", "catch throw", "--args"};
  DebugObserver observer;
  debug_task(browser, run, task, options, observer);

  if (const auto& failure = observer.failure) {
    if (failure->kind == Failure::Kind::cancelled) return 0;
    tell(fmt::format("{} {}\n", task.name, failure->cause));
  }
  if (!observer.outcome || observer.failure) return interrupt_count() > 0 ? interrupted_status : 1;
  tell(task.name +
       (observer.outcome->status == Status::pruned ? " pruned itself\n" : " succeeded\n"));
  for (const auto& [name, artifact] : observer.outcome->artifacts)
    print(fmt::format("{} = {}\n", name, browser.preview(artifact)));
  return 0;
}

}  // namespace flowrun::cli::commands
