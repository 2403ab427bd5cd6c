#pragma once

#include <flowrun/artifacts/document.hpp>

#include "store/schedules.hpp"
#include "store/store_folder.hpp"

namespace flowrun::cli {

/// Such as "0 3 * * * (UTC)" or "after prepare".
std::string describe(const Timing& timing);

/// What `schedule list --json` prints.
Document schedules_json(const StoreFolder& store, const std::vector<Schedule>& listed);

/// With `in_full`, each schedule's ticks are listed too.
void print_schedules(const StoreFolder& store, const std::vector<Schedule>& listed, bool in_full,
                     bool json);

}  // namespace flowrun::cli
