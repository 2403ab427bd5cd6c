#pragma once

#include "remote/agent/site.hpp"

namespace flowrun::hosts {

/// Answers a coordinator's requests on standard input and output, until it leaves.
void relay(const Site& site);

}  // namespace flowrun::hosts
