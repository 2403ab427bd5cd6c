#pragma once

#include "backends/config.hpp"
#include "store/upkeep/garbage.hpp"

namespace flowrun {

/// Frees what no run needs on the SSH and Slurm hosts that the store's runs have used, and on all
/// hosts of the `named` executors. A host that is out of reach is only noted, unless it was named.
void tidy_hosts(upkeep::Cleanup& cleanup, const Config& config,
                const std::vector<std::string>& named);

}  // namespace flowrun
