#pragma once

#include <flowrun/artifacts/document.hpp>

namespace flowrun::cli {

/// An object from parameters' names to their values, read from JSON or TOML. Throws `UsageError`.
Document read_parameter_file(const fs::path& path);

}  // namespace flowrun::cli
