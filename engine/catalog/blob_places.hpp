#pragma once

#include <flowrun/artifacts/blob_location.hpp>

#include "config/config.hpp"

// The settings say where new blobs go. The store's places.json lists everywhere that they have
// gone, so that they are found whatever the settings become.

namespace flowrun {

/// flowrun-s3. It is beside flowrun; a user's program that reads a store finds it on PATH.
fs::path bucket_program();

/// For the store at `root`. Throws `UsageError` if the settings name no proper place.
BlobLocation locate_blobs(const fs::path& root, const StoreSettings& settings);

/// Adds the location's home to the store's list.
void remember_home(const fs::path& root, const BlobLocation& location);

/// Throws if it is a folder that the store has used, and that no longer looks like one. Its blobs
/// would otherwise count as lost, and be computed again.
void require_mounted(const fs::path& root, const BlobPlace& place);

}  // namespace flowrun
