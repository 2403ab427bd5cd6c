#include <fmt/format.h>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "model/cron.hpp"
#include "model/options.hpp"
#include "runtime/runtime.hpp"
#include "runtime/secrets.hpp"
#include "scheduling/crontab.hpp"
#include "scheduling/listing.hpp"
#include "scheduling/pinned_run.hpp"
#include "scheduling/ticks.hpp"

namespace flowrun::cli::commands {
namespace {

struct ScheduleOptions {
  std::string action = "list";
  /// The flow to add, or a schedule's name.
  std::string target{};
  std::string name{};
  Timing timing{};
  std::string setup{};
  bool replaces = false;
  RunOptions run{};

  void declare(CommandLine& line) {
    line.positional("add|list|rm|start|tick", action, "What to do (default: list)", false);
    line.positional("FLOW|NAME", target, "The flow to add, or a schedule's name", false);
    line.option("--cron", "EXPRESSION", into(timing.cron), "When to start, such as '0 3 * * *'");
    line.option("--timezone", "ZONE", into(timing.timezone),
                "The time zone of --cron, such as Europe/Paris (default: this machine's)");
    line.option("--after", "FLOW", into(timing.after), "Start whenever that flow has succeeded");
    line.option("--as", "NAME", into(name), "The schedule's name (default: the flow's)");
    line.option("--setup", "COMMANDS", into(setup),
                "Shell commands that set variables for each run, such as '. ~/secrets.env'");
    line.flag("--replace", replaces, "Replace the schedule of that name, to pin new code");
    run.declare_for_flow(line);
  }
};

/// What is given beats what the flow suggests.
Timing timing_for(const Plan& plan, const Timing& given) {
  Timing timing = given.cron.empty() && given.after.empty() ? plan.timing : given;
  if (!given.timezone.empty()) timing.timezone = given.timezone;
  if (timing.cron.empty() == timing.after.empty())
    throw UsageError("say when it is to run, with either --cron or --after");
  if (timing.cron.empty() && !timing.timezone.empty()) throw UsageError("--timezone is for --cron");
  for (const std::string& flow : timing.after) {
    if (flow == plan.flow) throw UsageError("a flow that ran after itself would never stop");
    if (!is_valid_name(flow))
      throw UsageError(
          fmt::format("--after takes a flow's name, as `runs` shows it, not '{}'", flow));
  }
  return timing;
}

void refuse_secrets_in(const Schedule& schedule, const Plan& plan) {
  if (const auto secret = secrets_of(plan).found_in(encode(schedule.launch))) {
    throw UsageError(fmt::format(
        "the schedule would store the secret {}; have --setup read it from a file", *secret));
  }
}

/// Builds the flow, and copies its program into the store.
Schedule describe_schedule(Arguments arguments, CommandLine& line, ScheduleOptions& options) {
  const SortedArguments scanned = sort_arguments(arguments.subspan(1), line);
  if (!scanned.target)
    throw UsageError("name the flow, as in: schedule add FLOW --cron '0 3 * * *'");
  if (built_in_flow(*scanned.target))
    throw UsageError("only a flow can be scheduled; make the command a step of one");
  RunOptions& run = options.run;
  run.flow = *scanned.target;
  Launcher launcher(run);
  const SortedArguments sorted = sort_arguments(arguments, line, &launcher.plan());
  line.parse(sorted.own);
  if (run.detach || run.dry_run || run.json || !run.run_id_file.empty())
    throw UsageError("a schedule takes none of --detach, --dry-run, --json and --run-id-file");
  run.parameters = sorted.parameters;
  run.flow = launcher.source().reference;

  const Owner me = Owner::this_process();
  Schedule schedule{.name = options.name.empty() ? launcher.plan().flow : options.name,
                    .flow = launcher.plan().flow,
                    .code = launcher.code(),
                    .timing = timing_for(launcher.plan(), options.timing),
                    .launch = pin(run, launcher.plan(), options.setup),
                    .user = me.user,
                    .host = me.host,
                    .handled_until = unix_time(),
                    .last_look = unix_time()};
  if (!is_valid_name(schedule.name))
    throw UsageError("a schedule's name has only letters, digits, _ and -");
  refuse_secrets_in(schedule, launcher.plan());
  if (launcher.has_outside_code()) {
    tell(
        "flowrun: the scripts of command steps, and borrowed steps, are not pinned; each run takes "
        "them as they are then\n");
  }
  return schedule;
}

/// Throws unless a run could start now with nothing but what the schedule has.
void rehearse(const Schedule& schedule, const StoreFolder& store) try {
  const PinnedRun pinned(schedule, store);
  Launcher launcher(pinned.options);
  refuse_secrets_in(schedule, launcher.plan());  // Now with those that the setup gives.
  for (const Hook& hook : Config::load().hooks) {
    if (hook.is_for(schedule.flow) && !hook.variable.empty() && !nonempty_variable(hook.variable))
      throw UsageError(fmt::format("a hook needs the variable {}", hook.variable));
  }
  RunObserver observer;
  launcher.forecast(pinned.options, observer);
} catch (const UsageError& error) {
  throw UsageError(fmt::format(
      "the schedule could not start: {}\nIts runs get few of your variables; --setup adds others.",
      error.what()));
}

void add_schedule(const Schedule& schedule, bool replaces) {
  const StoreFolder store = StoreFolder::locate();
  std::string first;
  if (const Timing& timing = schedule.timing; timing.after.empty()) {
    const auto next =
        Cron(timing.cron, timing.timezone).next_after(static_cast<std::int64_t>(unix_time()));
    first = ", first at " + format_time(static_cast<double>(next));
  }
  rehearse(schedule, store);
  const std::vector<std::string> flows = Catalog(store.catalog()).flows();
  Schedules schedules(store.catalog());
  schedules.transaction([&] {
    if (const auto other = schedules.find(schedule.name); other && !replaces) {
      throw UsageError(
          fmt::format("{}@{} has a schedule {} already; add --replace, or name this one with --as",
                      other->user, other->host, schedule.name));
    }
    schedules.save(schedule);
    fs::create_directories(store.schedules());
    keep_crontab_line(store, true);
  });
  tell(fmt::format("Scheduled {}: {}{}\nTry it with: {}\n", schedule.name,
                   describe(schedule.timing), first,
                   command_to_type("schedule start " + schedule.name)));
  for (const std::string& flow : schedule.timing.after) {
    if (std::ranges::count(flows, flow) > 0) continue;
    const auto guess = nearest(flow, flows);
    tell(fmt::format("flowrun: this store has no run of {} yet{}\n", flow,
                     guess ? "; did you mean " + *guess + "?" : ""));
  }
}

void remove_schedule(const Schedule& schedule, const StoreFolder& store) {
  Schedules schedules(store.catalog());
  schedules.transaction([&] {
    schedules.remove(schedule.name);
    if (std::ranges::none_of(schedules.all(), is_own)) keep_crontab_line(store, false);
  });
  tell(fmt::format("Removed the schedule {} of {}@{}. Its runs stay.\n", schedule.name,
                   schedule.user, schedule.host));
}

Schedule schedule_named(const std::string& name, const std::vector<Schedule>& all) {
  if (const auto found = std::ranges::find(all, name, &Schedule::name); found != all.end())
    return *found;
  const std::string problem =
      name.empty() ? "name a schedule" : fmt::format("there is no schedule '{}'", name);
  throw UsageError(problem + suggest(name, names_of(all)));
}

}  // namespace

int schedule(Arguments arguments) {
  CommandLine line(
      "schedule add FLOW --cron EXPRESSION|--after FLOW [--PARAMETER VALUE]... [OPTION]...\n"
      "schedule [list] [NAME] [--json]\nschedule rm|start NAME\nschedule tick",
      "Has cron run a flow, with its code and parameters as they are now. `start` runs a schedule "
      "at "
      "once, and `tick`, which cron calls each minute, runs those that are due.");
  ScheduleOptions options;
  options.declare(line);
  if (!arguments.empty() && arguments[0] == "add" &&
      !sort_arguments(arguments, line).wants_help()) {
    const Schedule added = describe_schedule(arguments, line, options);
    add_schedule(added, options.replaces);
    return 0;
  }
  line.parse(arguments);
  const auto is_for_add = [](const std::string& word) {
    return word.starts_with('-') && word != "--json";
  };
  if (const auto stray = std::ranges::find_if(arguments, is_for_add); stray != arguments.end())
    throw UsageError(fmt::format("{} is for `schedule add`, and goes after the flow", *stray));

  const StoreFolder store = StoreFolder::locate();
  std::vector<Schedule> all =
      store.exists() ? Schedules(store.catalog()).all() : std::vector<Schedule>();
  if (options.action == "start") return start_now(store, schedule_named(options.target, all));
  if (options.action == "rm") {
    remove_schedule(schedule_named(options.target, all), store);
  } else if (options.action == "tick") {
    return !store.exists() || tick_all(store) ? 0 : 1;
  } else if (options.action == "list") {
    if (!options.target.empty()) all = {schedule_named(options.target, all)};
    print_schedules(store, all, !options.target.empty(), options.run.json);
  } else {
    throw UsageError(fmt::format("there is no action '{}'{}", options.action,
                                 suggest(options.action, {"add", "list", "rm", "start", "tick"})));
  }
  return 0;
}

}  // namespace flowrun::cli::commands
