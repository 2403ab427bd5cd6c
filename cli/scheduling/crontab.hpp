#pragma once

#include "store/store_folder.hpp"

namespace flowrun::cli {

/// Gives the user's crontab the line that runs `flowrun schedule tick` for the store each minute,
/// or takes it out. All other lines stay as they are.
void keep_crontab_line(const StoreFolder& store, bool is_wanted);

/// Holds what the latest tick has printed.
inline fs::path tick_log(const StoreFolder& store) { return store.schedules() / ".tick.log"; }

}  // namespace flowrun::cli
