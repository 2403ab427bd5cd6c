#pragma once

// Internal to flowrun: any release may change what is here.

#include <flowrun/support/digest.hpp>

namespace flowrun {

/// A blob's path within a folder, or its key within a bucket's prefix.
std::string blob_name(const Digest& digest);

}  // namespace flowrun
