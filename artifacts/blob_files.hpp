#pragma once

#include <flowrun/support/digest.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun {

/// A blob's path within a folder, or its key within a bucket's prefix.
std::string blob_name(const Digest& digest);

/// `how` is "missing" or "damaged".
Error lost_blob(std::string_view where, std::string_view how);

/// Makes a file appear whole at `target`, which may be on another file system, and durably.
void move_durably(const fs::path& file, const fs::path& target);

}  // namespace flowrun
