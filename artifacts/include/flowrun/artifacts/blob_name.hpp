#pragma once

// Internal to flowrun: any release may change what is here.

#include <flowrun/support/digest.hpp>

namespace flowrun {

/// Beside the blobs of a bucket or an outside folder. It lists the stores that use them.
inline constexpr std::string_view members_folder = "stores/";

/// A blob's path within a folder, or its key within a bucket's prefix.
std::string blob_name(const Digest& digest);

}  // namespace flowrun
