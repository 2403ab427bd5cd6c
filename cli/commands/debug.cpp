#include <thread>

#include <fmt/format.h>

#include "catalog/store_users.hpp"
#include "commands/commands.hpp"
#include "console.hpp"
#include "executors/machine.hpp"
#include "gpus/leases.hpp"
#include "inspecting/browser.hpp"
#include "run/attempts.hpp"
#include "running/interrupts.hpp"
#include "running/job_options.hpp"
#include "running/launch.hpp"
#include "running/provisions.hpp"
#include "running/secrets.hpp"
#include "tuning/study.hpp"

namespace flowrun::cli::commands {
namespace {

/// The stored run, with today's code and only the one step's needs.
Job job_for(Browser& browser, const RunRecord& run, const TaskRecord& task,
            const FlowSource& source) {
  Job job{.plan = checked_plan(source), .run = run};
  inherit_overrides(browser.catalog().inputs_of(run.id).overrides, job.plan);
  const Plan::Node* step = job.plan.find_step(task.step());
  if (!step || step->inputs.size() != task.inputs.size()) {
    throw UsageError(fmt::format(
        "step '{}' is gone, or takes other arguments now; --original runs the code that {} ran",
        task.step(), run.name()));
  }
  for (Plan::Node& other : job.plan.nodes) {
    if (&other != step) other.options = {};
    other.options.executor.clear();
  }
  record_environments(job.plan, browser.plan(run).environments);
  install_local_environments(job);
  job.resources = {machine_capacity({}),
                   wants_gpus(job.plan) ? discover_gpus() : std::vector<Gpu>()};
  gather_secrets(job, {});
  return job;
}

void wait_for_gpus(Lease& lease) {
  if (lease.try_acquire()) return;
  tell(fmt::format("Waiting for a GPU, behind {}\n", list_briefly(lease.blockers(), 5)));
  while (!lease.try_acquire()) std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

/// Plays the coordinator, and records nothing. Gives the result of the last go, if it had one.
std::optional<Result> converse(Socket& channel, const TaskSpec& spec, const TrialRecord& trial) {
  Study study({});
  study.add_trial(spec.facts.seed, trial.suggestions);
  std::optional<Result> result;
  while (const auto frame = channel.receive()) {
    if (frame->empty()) {
      result.reset();
      channel.send(to_frame(spec));
      continue;
    }
    const auto message = from_frame<Message>(*frame);
    if (std::holds_alternative<Checkpoint>(message.content))
      channel.send(to_frame(Reply{message.sequence}));
    if (std::holds_alternative<AskToPrune>(message.content))
      channel.send(to_frame(Reply{message.sequence, false}));
    if (const auto* ask = std::get_if<AskValue>(&message.content))
      channel.send(to_frame(Reply{message.sequence, study.suggest(0, ask->name, ask->domain)}));
    if (const auto* notice = std::get_if<Notice>(&message.content))
      tell("flowrun: " + notice->text + "\n");
    if (const auto* last = std::get_if<Result>(&message.content)) result = *last;
  }
  return result;
}

}  // namespace

int debug(Arguments arguments) {
  CommandLine line("debug TASK [OPTION]...",
                   "Runs a stored task again in the foreground, on its real inputs, seed and "
                   "checkpoint, with today's code and no limits. No run changes.");
  std::string text;
  bool under_gdb = false;
  bool original = false;
  line.positional("TASK", text, "FLOW/RUN/TASK");
  line.flag("--gdb", under_gdb, "Start it in gdb");
  line.flag("--original", original, "Use the executable that the task ran in");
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

  const StagedProgram staged(
      original ? browser.store().program(task.code) : find_flow_of(run, browser.store()).executable,
      expected_executable(run.source), browser.store().scratch());
  const FlowSource source{run.source, staged.path()};
  const Job job = job_for(browser, run, task, source);
  const Plan::Node& step = *job.plan.find_step(task.step());
  const StepOptions options =
      place_steps(job.plan, job.resources)[static_cast<std::size_t>(&step - job.plan.nodes.data())]
          .options;
  Grant grant{.attempt = std::max(1, task.attempts), .threads = std::max(1, options.cpus)};
  std::optional<Lease> lease;
  if (options.gpus > 0) {
    wait_for_gpus(lease.emplace(
        lease_folder(), claim_for(Needs::of(options), job.resources.gpus, "debug " + text)));
    grant.gpus = tokens_of(lease->claim(), job.resources.gpus);
  }

  const TemporaryFolder scratch(browser.store().scratch());
  const Executor::Attempt attempt =
      prepare_attempt(job, task, grant, browser.store(), scratch.path());
  auto [channel, theirs] = Socket::pair();
  Command command{.arguments = {source.executable},
                  .environment = attempt.launch.environment,
                  .descriptors = {{inherited_socket, theirs.get()}}};
  command.environment[role_variable] = debugged_role;
  if (under_gdb)
    command.arguments.insert(command.arguments.begin(),
                             {"gdb", "--quiet", "-ex", "catch throw", "--args"});
  catch_interrupts();  // Ctrl-C is for the task, or for gdb.
  Process process(command);
  theirs.close();
  const std::optional<Result> result =
      converse(channel, attempt.spec, task.trial.value_or(TrialRecord()));
  const ExitStatus status = process.wait();

  if (!result && under_gdb) return 0;
  if (!result || result->failure) {
    tell(fmt::format("{} {}\n", task.name, result ? result->failure->cause : status.describe()));
    return interrupt_count() > 0 ? interrupted_status : 1;
  }
  tell(task.name + (result->pruned ? " pruned itself\n" : " succeeded\n"));
  for (const auto& [name, artifact] :
       name_artifacts(job.plan, step, result->outputs, result->kept)) {
    print(fmt::format("{} = {}\n", name, browser.preview(artifact)));
  }
  return 0;
}

}  // namespace flowrun::cli::commands
