#pragma once

#include "backends/agent/host_folder.hpp"

namespace flowrun::hosts {

/// No job on the host may be running, and no other relay. A blob there is either a copy of one that
/// a store has, or belongs to a job whose folder is still there.
Tidied tidy(const HostFolder& host, const Tidy& request);

}  // namespace flowrun::hosts
