#pragma once

#include "inspecting/browser.hpp"

namespace flowrun::cli {

/// Fills `target` with links to the files of `folder` that are not ignored. Throws a `UsageError`
/// if they come to more than `limit` bytes.
void gather_working_files(const fs::path& folder, const fs::path& target, std::uint64_t limit);

/// Writes the outputs of a run of `exec` where its command would have written them here, if it
/// ran elsewhere or was reused.
void bring_outputs_back(Browser& browser, const RunRecord& run);

}  // namespace flowrun::cli
