#pragma once

#include <flowrun/support/secrets.hpp>

#include "store/finder.hpp"

namespace flowrun {

/// Writes the outputs of a run of `exec` where its command would have written them here, if it ran
/// in a copy of its folder or was reused. A file that this replaces, and of which the run has no
/// copy, is kept with the task as NAME-replaced.
void bring_outputs_back(Finder& finder, const RunRecord& run, const Secrets& secrets);

}  // namespace flowrun
