#pragma once

#include "catalog/catalog.hpp"
#include "catalog/store_folder.hpp"
#include "config/config.hpp"

namespace flowrun::hosts {

/// Stops the jobs that a run which has ended, and those that it resumed, have left on hosts,
/// records them as cancelled, and tells how many. It spares any that a live run has adopted. Throws
/// if a host cannot be reached.
std::size_t stop_leftover_jobs(Catalog& catalog, const RunRecord& run, const Config& config,
                               const StoreFolder& store);

}  // namespace flowrun::hosts
