#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun::data {

/// Copies the plain files that have these names, at any depth, out of a tar, zip or Debian archive
/// and straight into `folder`. An entry's own path is never used and links are ignored, so an
/// archive cannot write anywhere else. Throws if one of the files exceeds `size_limit`.
void extract(const fs::path& archive, const std::vector<std::string>& names, const fs::path& folder,
             std::uint64_t size_limit);

/// Undoes gzip or the like.
void decompress(const fs::path& file, const fs::path& target, std::uint64_t size_limit);

}  // namespace flowrun::data
