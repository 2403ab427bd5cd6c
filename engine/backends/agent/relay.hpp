#pragma once

#include "backends/agent/host_folder.hpp"

namespace flowrun::hosts {

/// Answers a coordinator's requests on standard input and output, until it leaves.
void relay(const HostFolder& host);

}  // namespace flowrun::hosts
