#pragma once

#include <optional>

#include "data_set.hpp"

// Recognising a data set in any of its forms, making its official files, and checking them.

namespace flowrun::data {

/// The folder or archive that `path` stands for: itself or, if it is a folder without the data, the
/// subfolder or the official archive in it. Throws if there is none.
fs::path locate(const DataSet& data, const fs::path& path);

/// Whether every official file is there by name, so that nothing needs unpacking.
bool is_unpacked(const DataSet& data, const fs::path& path);

/// Fills the empty folder `into` from an archive, or from a folder whose files may be gzipped or
/// convertible. Throws unless the result is the official data.
void unpack(const DataSet& data, const fs::path& from, const fs::path& into);

/// Why the folder does not hold the official data, if it does not.
std::optional<std::string> find_fault(const DataSet& data, const fs::path& folder);

}  // namespace flowrun::data
