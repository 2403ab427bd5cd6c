#pragma once

#include "store/catalog.hpp"
#include "store/schedules.hpp"
#include "store/store_folder.hpp"

namespace flowrun::cli {

/// The ticks that have come due since the schedule was last looked at, oldest first. They are
/// `missed`, but for a last one that may be `starting`.
std::vector<Tick> ticks_due(const Schedule& schedule, Catalog& catalog, double now);

/// Starts what is due of the schedules that this user has added on this machine, and waits for it.
/// Tells whether it could look at them all.
bool tick_all(const StoreFolder& store);

/// Starts the schedule's run now, in the foreground, and gives the exit status.
int start_now(const StoreFolder& store, const Schedule& schedule);

/// What the schedule's latest run from cron has printed.
inline fs::path log_of(const StoreFolder& store, const Schedule& schedule) {
  return store.schedules() / (schedule.name + ".log");
}

bool is_own(const Schedule& schedule);

}  // namespace flowrun::cli
