#pragma once

#include "inspecting/browser.hpp"

namespace flowrun::cli {

/// Stores what a command on another machine gets of `folder`, and tells the user what is left out:
/// all that is ignored or holds one of the store's secrets, unless it is among the `inputs`. Throws
/// a `UsageError` if the rest comes to more than `limit` bytes.
Artifact store_working_files(ArtifactStore& store, const fs::path& folder,
                             const std::vector<std::string>& inputs, std::uint64_t limit);

/// Writes the outputs of a run of `exec` where its command would have written them here, if it
/// ran elsewhere or was reused.
void bring_outputs_back(Browser& browser, const RunRecord& run);

}  // namespace flowrun::cli
