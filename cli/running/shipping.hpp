#pragma once

#include <string>
#include <vector>

#include <flowrun/artifacts/store.hpp>

namespace flowrun::cli {

/// Stores what a command on another machine gets of `folder`, and tells the user what is left out:
/// all that is ignored, unless it is among the `inputs`. Throws a `UsageError` if the rest comes to
/// more than `limit` bytes.
Artifact store_working_files(ArtifactStore& store, const fs::path& folder,
                             const std::vector<std::string>& inputs, std::uint64_t limit);

}  // namespace flowrun::cli
