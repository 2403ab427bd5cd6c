#pragma once

#include "catalog/catalog.hpp"
#include "catalog/store_folder.hpp"
#include "config/config.hpp"

namespace flowrun::hosts {

/// Stops the jobs that a run which has ended left on its hosts, except those that `successor`
/// adopted, and tells how many. Throws if a host cannot be reached.
std::size_t stop_leftover_jobs(Catalog& catalog, const RunRecord& run, const Config& config,
                               const std::optional<RunRecord>& successor = {});

}  // namespace flowrun::hosts
