#pragma once

#include <flowrun/support/secrets.hpp>

#include "inspecting/browser.hpp"

namespace flowrun::cli {

/// Writes the outputs of a run of `exec` where its command would have written them here, if it ran
/// in a copy of its folder or was reused. A file that this replaces, and of which the run has no
/// copy, is kept with the task as NAME-replaced.
void bring_outputs_back(Browser& browser, const RunRecord& run, const Secrets& secrets);

}  // namespace flowrun::cli
