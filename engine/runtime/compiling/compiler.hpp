#pragma once

#include "runtime/flow_source.hpp"

namespace flowrun {

/// Brings the executable of a flow's C++ file up to date in the user's cache.
FlowSource compile_flow(const fs::path& source, const Build& build);

}  // namespace flowrun
