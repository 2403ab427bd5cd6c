#include "scheduling/ticks.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fmt/format.h>

#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "console.hpp"
#include "model/cron.hpp"
#include "running/launch.hpp"
#include "runtime/hooks.hpp"
#include "runtime/leftovers.hpp"
#include "scheduling/pinned_run.hpp"

namespace flowrun::cli {
namespace {

/// A run that was due at night is not to take the GPU when its machine wakes up in the morning.
constexpr double latest_start = 10 * 60;

std::vector<Tick> ticks_by_time(const Schedule& schedule, double now) {
  const Cron cron(schedule.timing.cron, schedule.timing.timezone);
  std::vector<double> times;
  for (auto time = static_cast<std::int64_t>(schedule.handled_until);
       static_cast<double>(time = cron.next_after(time)) <= now;)
    times.push_back(static_cast<double>(time));

  std::vector<Tick> ticks;
  if (!times.empty() && now - times.back() <= latest_start) {
    ticks.push_back({.due = times.back(), .outcome = Tick::starting});
    times.pop_back();
  }
  if (times.empty()) return ticks;
  std::string note = "its machine was off, or cron did not run";
  if (times.size() > 1)
    note += fmt::format(" ({} in a row, since {})", counted(times.size(), "run"),
                        format_time(times[0]));
  ticks.insert(ticks.begin(), {.due = times.back(), .outcome = Tick::missed, .note = note});
  return ticks;
}

std::vector<Tick> ticks_by_runs(const Schedule& schedule, Catalog& catalog) {
  Tick tick{.outcome = Tick::starting};
  for (const std::string& flow : schedule.timing.after) {
    const std::vector<RunBrief> runs =
        catalog.briefs({.flow = flow, .statuses = {Status::succeeded}});
    const auto last = std::ranges::max_element(runs, {}, &RunBrief::finished);
    if (runs.empty() || last->finished <= schedule.handled_until) return {};
    tick.due = std::max(tick.due, *last->finished);
    tick.trigger += (tick.trigger.empty() ? "" : " ") + last->name;
  }
  return {tick};
}

/// Whoever starts a schedule's run holds this until the run has ended. Closed if someone else does.
Descriptor try_to_lock(const StoreFolder& store, const Schedule& schedule) {
  fs::create_directories(store.schedules());
  Descriptor lock = open_file(store.schedules() / (schedule.name + ".lock"), O_RDWR | O_CREAT);
  return ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Descriptor();
}

/// Why a new run would be on top of the last one. Empty if it would not.
std::string obstacle_to(const Schedule& schedule, const std::vector<Tick>& earlier,
                        Catalog& catalog, bool has_lock) {
  const auto tick =
      std::ranges::find_if(earlier, [](const Tick& each) { return each.run.has_value(); });
  const auto last = tick == earlier.end() ? std::nullopt : catalog.find_run(*tick->run);
  for (const RunRecord& live :
       catalog.runs({.flow = schedule.flow, .statuses = {Status::running}})) {
    RunRecord first = live;
    while (first.resumed_from) first = catalog.run(*first.resumed_from);
    if (last && first.id == last->id) return live.name() + " is still running";
  }
  if (last && last->status != Status::succeeded && !leftover_jobs(catalog, *last).empty())
    return fmt::format("{} has left jobs that may be running; resume or cancel it", last->name());
  return has_lock ? "" : "the last run is still starting or ending";
}

/// What one look at a schedule has decided. It is all recorded, so no other look does the same.
struct Decision {
  Schedule schedule;
  /// If one of them is `starting`, it is the last, and `lock` is open.
  std::vector<Tick> ticks{};
  Descriptor lock{};
};

void decide(Decision& decision, const StoreFolder& store, Schedules& schedules, Catalog& catalog) {
  auto& [schedule, ticks, lock] = decision;
  lock = try_to_lock(store, schedule);
  const std::vector<Tick> earlier = schedules.ticks_of(schedule.name);
  for (Tick tick : earlier) {
    if (!lock || tick.outcome != Tick::starting) continue;
    tick.outcome = Tick::failed;
    tick.note = "its process was killed before a run began";
    ticks.push_back(std::move(tick));
  }
  schedule.last_look = unix_time();
  for (Tick& tick : ticks_due(schedule, catalog, schedule.last_look)) {
    if (tick.outcome == Tick::starting)
      tick.note = obstacle_to(schedule, earlier, catalog, static_cast<bool>(lock));
    if (tick.outcome == Tick::starting && !tick.note.empty()) {
      if (!tick.trigger.empty()) break;  // It stays due until the way is clear.
      tick.outcome = Tick::skipped;
    }
    schedule.handled_until = tick.due;
    ticks.push_back(std::move(tick));
  }
  for (Tick& tick : ticks) schedules.save(schedule.name, tick);
  schedules.save(schedule);
  // Before the commit, so that the next look does not take the lock for a run's.
  if (ticks.empty() || ticks.back().outcome != Tick::starting) lock.close();
}

void report(const Tick& tick, const Schedule& schedule, const StoreFolder& store) {
  RunRequest request = schedule.launch.request;
  try {
    request = PinnedRun(schedule, store).options;
  } catch (const std::exception&) {  // The hooks may still work without the setup.
    if (!fs::is_directory(request.folder)) request.folder = store.root();
  }
  const Surroundings surroundings(request);
  call_hooks(Config::load(), store,
             {.status = tick.outcome,
              .flow = schedule.flow,
              .schedule = schedule.name,
              .message = tick.note});
}

/// For when the catalog cannot be written, as on a full disk. Nothing can then note that a tick has
/// been reported, so it is reported only in the minute in which it is due.
void report_unrecorded(const Schedule& schedule, const StoreFolder& store,
                       const std::string& cause) {
  Catalog catalog(store.catalog());
  const std::vector<Tick> due = ticks_due(schedule, catalog, unix_time());
  if (is_own(schedule) && !due.empty() && unix_time() - due.back().due < 60)
    report({.outcome = Tick::failed, .note = cause}, schedule, store);
}

int start_run(Tick& tick, const Schedule& schedule, const StoreFolder& store) {
  const auto record = [&](const char* outcome) {
    tick.outcome = outcome;
    Schedules(store.catalog()).save(schedule.name, tick);
  };
  try {
    PinnedRun pinned(schedule, store);
    pinned.options.trigger = tick.trigger;
    Launcher launcher(pinned.options);
    launcher.on_created = [&](const RunRecord& run) {
      tick.run = run.id;
      record(Tick::started);
    };
    Detachment none(false);
    return launch(launcher, pinned.options, none);
  } catch (const std::exception& error) {
    if (tick.run) throw;
    tick.note = one_line(error.what(), 1000);
    record(Tick::failed);
    report(tick, schedule, store);
    throw;
  }
}

[[noreturn]] void carry_out(Decision decision, const StoreFolder& store) try {
  auto& [schedule, ticks, lock] = decision;
  if (lock) {
    const Descriptor log =
        open_file(log_of(store, schedule), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
    ::dup2(log.get(), STDOUT_FILENO);
    ::dup2(log.get(), STDERR_FILENO);
  }
  for (const Tick& tick : ticks) {
    if (tick.outcome != Tick::starting) report(tick, schedule, store);
  }
  std::exit(lock ? start_run(ticks.back(), schedule, store) : 0);
} catch (const std::exception& error) {
  tell(fmt::format("flowrun: {}\n", error.what()));
  std::exit(1);
}

/// Leaves what is decided to a child process.
void look_at(const std::string& name, const StoreFolder& store) {
  Decision decision;
  {  // No connection to the catalog may cross the fork.
    Schedules schedules(store.catalog());
    Catalog catalog(store.catalog());
    schedules.transaction([&] {
      const std::optional<Schedule> found = schedules.find(name);
      if (!found || !is_own(*found)) return;
      decision.schedule = *found;
      decide(decision, store, schedules, catalog);
    });
  }
  if (decision.ticks.empty()) return;
  const int child = ::fork();
  if (child < 0) throw_system_error("start a process");
  if (child == 0) carry_out(std::move(decision), store);
}

}  // namespace

bool is_own(const Schedule& schedule) {
  const Owner me = Owner::this_process();
  return schedule.user == me.user && schedule.host == me.host;
}

std::vector<Tick> ticks_due(const Schedule& schedule, Catalog& catalog, double now) {
  return schedule.timing.after.empty() ? ticks_by_time(schedule, now)
                                       : ticks_by_runs(schedule, catalog);
}

bool tick_all(const StoreFolder& store) {
  bool has_looked_at_all = true;
  const std::vector<Schedule> all = Schedules(store.catalog()).all();
  for (const Schedule& schedule : all) {
    try {
      look_at(schedule.name, store);
    } catch (const Error& error) {
      tell(fmt::format("flowrun: the schedule {}: {}\n", schedule.name, error.what()));
      report_unrecorded(schedule, store, error.what());
      has_looked_at_all = false;
    }
  }
  report_unwatched_runs(store);
  while (::wait(nullptr) > 0) {
  }
  return has_looked_at_all;
}

int start_now(const StoreFolder& store, const Schedule& schedule) {
  Descriptor lock;
  Tick tick{.due = unix_time(), .outcome = Tick::starting};
  Schedules schedules(store.catalog());
  Catalog catalog(store.catalog());
  schedules.transaction([&] {
    lock = try_to_lock(store, schedule);
    const std::string obstacle =
        obstacle_to(schedule, schedules.ticks_of(schedule.name), catalog, static_cast<bool>(lock));
    if (!obstacle.empty())
      throw UsageError(fmt::format("cannot start {}: {}", schedule.name, obstacle));
    if (!schedule.timing.after.empty()) {
      for (const Tick& latest : ticks_by_runs({.timing = schedule.timing}, catalog))
        tick.trigger = latest.trigger;
    }
    schedules.save(schedule.name, tick);
  });
  return start_run(tick, schedule, store);
}

}  // namespace flowrun::cli
