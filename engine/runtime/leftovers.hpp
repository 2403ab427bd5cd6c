#pragma once

#include <flowrun/support/secrets.hpp>

#include "backends/config.hpp"
#include "store/catalog.hpp"
#include "store/store_folder.hpp"

namespace flowrun {

/// Stops the jobs that a run which has ended, and those that it resumed, have left on hosts, waits
/// for them, records what they have made, and tells how many. It spares any that a live run has
/// adopted. Throws if a host cannot be reached, or once it is interrupted.
std::size_t stop_leftover_jobs(Catalog& catalog, const RunRecord& run, const Config& config,
                               const StoreFolder& store, const Secrets& secrets,
                               const std::set<std::string>& spared_executors = {});

/// The attempts of the run, and of those that it resumes, whose jobs may still be running.
std::vector<AttemptRecord> leftover_jobs(Catalog& catalog, const RunRecord& last);

}  // namespace flowrun
